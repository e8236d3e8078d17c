# Ratings: test on a random share of each user's ratings.
# Settings: test_size.
name: user_share
