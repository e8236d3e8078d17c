"""The options of the `selection` group."""
