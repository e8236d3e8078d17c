# A weighted sum of bias, item_knn, and als with traits. For ratings.
# docs/generate.py writes this file from runner/foldwise/ratings/models/blend.py.
name: blend

# Shrinks a user's offset as if they had this many more ratings with no error.
user_penalty: 15

# The same for an item's offset.
item_penalty: 4

# How many times the item offsets and then the user offsets are refitted.
offset_sweeps: 10

# The length of each user's and item's hidden vector.
factors: 30

# The ridge penalty on those vectors, with ratings measured in standard deviations of the bias
# model's errors. `auto` chooses it on an inner fold.
penalty: auto

# How many times the users and then the items are refitted; half as many after a search.
sweeps: 8

# Whether to also learn from who rated what, how much, and the items' genres.
traits: true

# The most neighbours behind one prediction.
k: 40

# How alike two items or users are, judged over the ratings that they have in common. One of:
# pearson, pearson_overall, cosine, adjusted_cosine, pearson_baseline.
similarity: pearson_baseline

# What is taken from the neighbours' ratings before averaging, and added back after. One of: none,
# mean, bias.
baseline: bias

# A similarity over n co-raters is multiplied by (n - 1) / (n - 1 + shrinkage).
shrinkage: 100

# With fewer co-raters than this, a similarity is 0.
min_support: 2

# The weights and the penalty are learnt on the last of this many inner folds.
folds: 5
