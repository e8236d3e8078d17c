"""The compiled loops of the subset searches. Importing one loads numba."""
