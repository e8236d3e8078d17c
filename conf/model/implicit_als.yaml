# Hidden vectors whose products are near 1 for what a user chose, and near 0 for the rest. For clicks or ratings.
# docs/generate.py writes this file from runner/foldwise/ratings/rankers/implicit_als.py.
name: implicit_als

# How much an item's popularity adds to its score. `auto` chooses it on an inner fold.
popularity: auto

# The length of each user's and item's hidden vector.
factors: 64

# The ridge penalty on those vectors. `auto` chooses it on an inner fold.
penalty: auto

# A choice weighs 1 + confidence times its strength, and any other pair 1. Also `auto`.
confidence: auto

# How many times the users and then the items are refitted; half as many after a search.
sweeps: 8
