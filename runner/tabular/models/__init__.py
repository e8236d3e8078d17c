"""The regression options of the `model` group."""
