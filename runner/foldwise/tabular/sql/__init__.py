"""What the parts of a tabular pipeline share to write themselves as SQL."""
