# Tune by random draws, inside each training set.
# Settings: space, trials, time_limit, folds, prune.
name: random
