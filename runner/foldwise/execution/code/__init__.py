"""The user's own code in a run: what a config names, whether to trust it, and its hashes."""
