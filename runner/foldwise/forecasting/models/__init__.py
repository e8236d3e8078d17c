"""The options of the `model` group that only a forecast can use."""
