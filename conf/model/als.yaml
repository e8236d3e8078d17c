# Offsets plus the product of a user's and an item's hidden vectors. For ratings.
# docs/generate.py writes this file from runner/foldwise/ratings/models/als.py.
name: als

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
traits: false
