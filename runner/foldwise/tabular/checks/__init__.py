"""Checks of the data and the split, such as for leaks, that apply to every model."""
