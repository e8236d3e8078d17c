# Test on a random share of each user's ratings.
# docs/generate.py writes this file from runner/foldwise/data/splits/per_user.py.
name: user_share

# The share of each user's ratings to test on, or their number. One is kept for training.
test_size: 0.2
