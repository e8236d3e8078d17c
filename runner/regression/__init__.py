"""The tabular regression task."""
