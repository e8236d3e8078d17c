# Ratings: the global mean with user and item offsets, which every other model has to beat.
name: bias
