"""From cleaned columns to the terms that a model sees."""
