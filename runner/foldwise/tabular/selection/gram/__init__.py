"""Subset search for least squares and ridge, from Gram matrices and with no refitting."""
