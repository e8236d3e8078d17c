"""The built-in proposers. Each looks for one thing in a table, and writes its settings."""
