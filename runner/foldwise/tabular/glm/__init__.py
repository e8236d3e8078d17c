"""Generalised linear models: the families, one IRLS for all of them, and their inference."""
