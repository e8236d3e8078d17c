# nDCG, precision, recall and coverage of each user's top items. For ratings.
# docs/generate.py writes this file from runner/foldwise/ratings/lists/ranking.py.
name: top_n

# What orders a ratings run's lists: a ranker such as `ease` or `implicit_als`, `auto` to choose one
# by the data's shape, or `rating` for the predicted rating.
by: auto

# The length of each user's list.
n: 10

# The lowest rating that counts as liking an item. By default, the mean training rating.
threshold: null

# The training ratings that an item needs to be listed: 1, or in order of rating 20.
min_ratings: null

# The most users to make lists for in a fold, drawn at random: 1,000 beside a rating model, and
# 20,000 where the model is a ranker.
users: null
