# Ratings: test on each user's latest ratings.
# Settings: test_size, column.
name: user_latest
