# Every row is tested once, in one of several folds.
# docs/generate.py writes this file from runner/foldwise/data/splits/by_position.py.
name: kfold

# Whether the folds keep the shares of the classes, if the target has classes.
stratify: true

# How many folds.
folds: 5

# Whether to shuffle the rows. Otherwise each fold is a block of consecutive rows.
shuffle: true

# How many times to repeat the split with a new shuffle. The scores are averaged.
repeats: 1
