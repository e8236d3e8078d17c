"""The options of the `model` group that order items for a user."""
