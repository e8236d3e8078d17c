"""Making each user's list of items, and testing it."""
