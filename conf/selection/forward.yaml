# Add the feature that helps most, until none does.
# Settings: criterion, folds, max_size, always, patience, time_limit.
name: forward
