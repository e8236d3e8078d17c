"""Comparing new rows and their outcomes with those that a run was trained and tested on."""
