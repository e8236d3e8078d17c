"""The options of the `split` group."""
