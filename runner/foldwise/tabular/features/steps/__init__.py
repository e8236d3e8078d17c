"""The feature steps, one to a file."""
