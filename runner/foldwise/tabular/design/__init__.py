"""Design matrices: the encoded rows that a tabular model is fitted to."""
