"""The numbers that a tabular model is fitted to."""
