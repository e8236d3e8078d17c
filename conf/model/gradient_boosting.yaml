# A sum of small trees, each fitted to what the earlier ones got wrong.
# docs/generate.py writes this file from runner/tabular/models/gradient_boosting.py.
name: gradient_boosting

# The most trees. With over 10,000 rows, a tenth is held back to decide when to stop.
max_iter: 100

# What each tree is multiplied by.
learning_rate: 0.1

# The most leaves in a tree.
max_leaf_nodes: 31

# The most splits from root to leaf. By default, no limit.
max_depth: null

# The fewest rows in a leaf.
min_samples_leaf: 20

# The penalty on the squares of the leaves' values.
l2_regularization: 0.0
