"""The ratings options of the `model` group."""
