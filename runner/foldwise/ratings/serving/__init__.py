"""Stored models, which recommend and predict without the training data."""
