# Tune by trying every combination, inside each training set.
# Settings: space, points, trials, time_limit, folds, prune.
name: grid
