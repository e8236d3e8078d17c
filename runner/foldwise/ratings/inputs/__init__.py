"""The inputs of the models: ratings, clicks, ids and side features."""
