# Start with no features, and add the one that helps most.
# docs/generate.py writes this file from runner/foldwise/tabular/selection/greedy.py.
name: forward

# The most features in a subset, counting those in `always`.
max_size: null

# Features that are in every subset.
always: []

# What scores a subset: the model's cross-validated loss, or a criterion of a linear fit. One of:
# cv, bic, aic, cp, adj_r2.
criterion: cv

# How many inner folds `cv` uses.
folds: 5

# Refuse a run whose searches are estimated to take more seconds than this on one core.
time_limit: 3600

# How many steps in a row may fail to beat the best score; `all` walks the whole path.
patience: 0
