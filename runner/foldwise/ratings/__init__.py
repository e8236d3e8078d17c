"""The tasks on users and items: predicting ratings, and ranking items."""
