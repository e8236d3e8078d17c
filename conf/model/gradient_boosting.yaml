# A sum of small trees, each fitted to what the earlier ones got wrong.
# docs/generate.py writes this file from runner/foldwise/tabular/models/gradient_boosting.py.
name: gradient_boosting

# The target's distribution. `auto` treats classes as classes. Under `glm` or an exposure it takes
# `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0. One of: auto, gaussian,
# binomial, poisson, negative_binomial, gamma, tweedie.
family: auto

# Under `tweedie`, the power of the mean that the variance grows with.
power: 1.5

# The most trees. An inner fold, which follows the split, decides how many are kept.
max_iter: 2000

# What each tree is multiplied by.
learning_rate: 0.1

# The most leaves in a tree.
max_leaf_nodes: 31

# The most splits from root to leaf. By default, no limit.
max_depth: null

# The fewest rows in a leaf, counted by their weight in the loss.
min_samples_leaf: 20

# The penalty on the squares of the leaves' values.
l2_regularization: 0.0

# The share of the columns that each split may choose from; always at least one.
max_features: 0.5
