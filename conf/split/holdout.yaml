# One training set and one test set.
# docs/generate.py writes this file from runner/foldwise/data/splits/by_position.py.
name: holdout

# Whether the folds keep the shares of the classes, if the target has classes.
stratify: true

# The share of the rows to train on, or their number.
train_size: 0.8

# Whether the test rows are drawn at random, or else are the last ones.
shuffle: true
