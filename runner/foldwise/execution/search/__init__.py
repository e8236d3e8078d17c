"""The options of the `search` group."""
