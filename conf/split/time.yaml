# An expanding window: each fold is tested on later times than it is trained on.
# docs/generate.py writes this file from runner/foldwise/data/splits/by_column.py.
name: time

# The time of each row. By default, `dataset.time`.
column: null

# How many test periods follow the first training period.
folds: 5

# How many distinct times are left out between the training rows and the test rows.
gap: 0
