# The proven best subset by BIC or the like, and of each size, by branch and bound.
# Settings: criterion, max_size, always, every_size, time_limit.
name: best_subset
