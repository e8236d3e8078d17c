# An expanding window: each fold is tested on later times than it is trained on.
# docs/generate.py writes this file from runner/foldwise/data/splits/by_column.py.
name: time

# The column that decides each row's fold. It is not a feature unless `features` names it. Required.
column: null

# How many test periods follow the first training period.
folds: 5

# How many distinct times are left out between the training rows and the test rows.
gap: 0
