# Ratings: also score each user's top items.
# Settings: n.
name: top_n
