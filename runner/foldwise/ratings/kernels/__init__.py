"""The compiled loops of the ratings models."""
