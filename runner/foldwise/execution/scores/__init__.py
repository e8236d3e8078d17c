"""From an evaluation to the tables of scores, and what they say about the model."""
