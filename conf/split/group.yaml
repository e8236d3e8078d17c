# K-fold that keeps each group's rows on one side.
# docs/generate.py writes this file from runner/foldwise/data/splits/by_column.py.
name: group

# Whether the folds keep the shares of the classes, if the target has classes.
stratify: true

# The group of each row. By default, `dataset.group`.
column: null

# How many folds.
folds: 5
