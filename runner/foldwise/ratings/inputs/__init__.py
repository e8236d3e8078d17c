"""What the models learn from: ratings, clicks, ids and side features."""
