# Branch and bound for the linear or generalised linear fit that is best by a criterion.
# docs/generate.py writes this file from runner/foldwise/tabular/selection/best_subset.py.
name: best_subset

# The most features in a subset, counting those in `always`.
max_size: null

# Features that are in every subset.
always: []

# The criterion that compares subsets of different sizes. One of: bic, aic, cp, adj_r2.
criterion: bic

# Whether to prove the best of each size too. Past 40 features, `auto` tries only briefly. For
# classes and families it does so up to 14 features.
every_size: auto

# The seconds after which each search returns its best so far, marked as not proven.
time_limit: 3600
