"""Findings on the data and the split, which hold whatever the model is."""
