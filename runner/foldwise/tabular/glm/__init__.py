"""Generalised linear models: one IRLS solver for every family, and inference on its fits."""
