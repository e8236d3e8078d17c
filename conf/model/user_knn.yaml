# The weighted mean of the item's ratings by the most similar users.
# docs/generate.py writes this file from runner/foldwise/ratings/models/user_knn.py.
name: user_knn

# Shrinks a user's offset as if they had this many more ratings with no error.
user_penalty: 15

# The same for an item's offset.
item_penalty: 4

# How many times the item offsets and then the user offsets are refitted.
offset_sweeps: 10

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
