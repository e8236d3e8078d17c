# K-fold that keeps each group's rows on one side.
# Settings: column (required), folds.
name: group
