"""The kinds of target, one class each, with their likelihood families and link functions."""
