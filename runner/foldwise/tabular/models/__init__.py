"""The tabular options of the `model` group."""
