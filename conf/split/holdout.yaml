# One training set and one test set.
# Settings: train_size, shuffle.
name: holdout
