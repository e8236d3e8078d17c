# The global mean, plus how far the user and the item usually lie from it. For ratings.
# docs/generate.py writes this file from runner/foldwise/ratings/models/bias.py.
name: bias

# Shrinks a user's offset as if they had this many more ratings with no error.
user_penalty: 15

# The same for an item's offset.
item_penalty: 4

# How many times the item offsets and then the user offsets are refitted.
offset_sweeps: 10
