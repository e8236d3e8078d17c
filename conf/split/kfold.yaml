# Every row is tested once, in one of several folds.
# Settings: folds, shuffle, repeats.
name: kfold
