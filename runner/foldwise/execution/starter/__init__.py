"""Writing the first experiment file for a table, as `foldwise init` does."""
