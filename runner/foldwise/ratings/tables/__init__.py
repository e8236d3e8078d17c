"""The tables that describe the data and the scores."""
