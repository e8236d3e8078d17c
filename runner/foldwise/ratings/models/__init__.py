"""The options of the `model` group that predict ratings."""
