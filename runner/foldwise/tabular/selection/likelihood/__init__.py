"""Subset search for generalised linear models, where each subset needs an iterative fit."""
