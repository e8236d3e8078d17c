# K-fold that keeps each group's rows on one side.
# docs/generate.py writes this file from runner/foldwise/data/splits/by_column.py.
name: group

# Whether the folds keep the shares of the classes, if the target has classes.
stratify: true

# The group of each row. By default, `dataset.group`.
column: null

# Whether to find the groups in the data, if no column names them: repeated subjects, with or
# without an id. A run that names no split does this by itself where it is needed.
find: false

# How many folds.
folds: 5
