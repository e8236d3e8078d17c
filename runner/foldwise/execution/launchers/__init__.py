"""The options of the `launcher` group."""
