# A weight from every item to every other, found by one linear solve. For clicks or ratings.
# docs/generate.py writes this file from runner/foldwise/ratings/rankers/ease.py.
name: ease

# How much an item's popularity adds to its score. `auto` chooses it on an inner fold.
popularity: auto

# The ridge penalty on the weights. `auto` chooses it on an inner fold.
penalty: auto

# A user with n ratings has the weight 1 / n^damping in the fit.
damping: 0.5

# With more users and more items than this, only so many of the most popular are scored.
max_size: 8000
