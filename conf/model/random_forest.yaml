# The average of many deep trees, each grown on a resample of the rows.
# docs/generate.py writes this file from runner/foldwise/tabular/models/random_forest.py.
name: random_forest

# The target's distribution. `auto` treats classes as classes. Under `glm` or an exposure it takes
# `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0. One of: auto, gaussian,
# binomial, poisson, negative_binomial, gamma, tweedie.
family: auto

# Under `tweedie`, the power of the mean that the variance grows with.
power: 1.5

# How many trees.
n_estimators: 100

# The most splits from root to leaf. By default, no limit.
max_depth: null

# The fewest rows in a leaf.
min_samples_leaf: 1

# The share of the terms that each split may choose from; always at least one. `auto` is all of
# them, or for classes the square root of their number.
max_features: auto
