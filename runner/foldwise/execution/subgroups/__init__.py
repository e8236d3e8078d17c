"""How well the model serves each level or band of a column."""
