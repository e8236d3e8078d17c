# Add or remove whichever feature helps most, until no move does.
# Settings: criterion, folds, max_size, always, patience, time_limit.
name: stepwise
