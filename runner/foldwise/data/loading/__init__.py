"""The stages between a file's raw table and the rows that a model sees."""
