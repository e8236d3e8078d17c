# The average of many deep trees, each grown on a resample of the rows.
# docs/generate.py writes this file from runner/tabular/models/random_forest.py.
name: random_forest

# How many trees.
n_estimators: 100

# The most splits from root to leaf. By default, no limit.
max_depth: null

# The fewest rows in a leaf.
min_samples_leaf: 1

# The share of the terms that each split may choose from; always at least one.
max_features: 1.0
