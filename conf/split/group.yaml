# K-fold that keeps each group's rows on one side.
# docs/generate.py writes this file from runner/foldwise/data/splits/by_column.py.
name: group

# Whether the folds keep the shares of the classes, if the target has classes.
stratify: true

# The column that decides each row's fold. It is not a feature unless `features` names it. Required.
column: null

# How many folds.
folds: 5
