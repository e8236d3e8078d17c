# Ratings: score the predicted ratings only.
name: none
