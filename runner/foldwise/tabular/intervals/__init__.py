"""Prediction intervals for new rows: exact ones for least squares, and conformal ones."""
