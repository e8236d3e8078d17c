# Test on each user's latest ratings.
# docs/generate.py writes this file from runner/foldwise/data/splits/per_user.py.
name: user_latest

# The share of each user's ratings to test on, or their number. One is kept for training.
test_size: 0.2

# The time of each rating. By default, `dataset.time`, or else the column `timestamp`. Equal times
# keep their file order.
column: null
