# Precision, recall, NDCG and coverage of each user's top items. For ratings.
# docs/generate.py writes this file from runner/ratings/ranking.py.
name: top_n

# The length of each user's list.
n: 10

# The lowest test rating that counts as a hit. By default, the mean training rating.
threshold: null

# The training ratings that an item needs to be listed: 20, or fewer in small data.
min_ratings: null

# The most users to make lists for in a fold. If there are more, they are drawn at random.
users: 1000
