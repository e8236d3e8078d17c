# Score every subset of the features, and keep the best.
# Settings: criterion, folds, max_size, always, time_limit.
name: exhaustive
