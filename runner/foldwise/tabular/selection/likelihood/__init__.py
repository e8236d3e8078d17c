"""Subset searches for classes and families, where each subset needs a fit of its own."""
