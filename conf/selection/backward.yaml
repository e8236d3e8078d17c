# Remove the feature that is missed least, until each one is needed.
# Settings: criterion, folds, max_size, always, patience, time_limit.
name: backward
