# A column holds each row's fold. The labels `train` and `test` make a holdout.
# docs/generate.py writes this file from runner/foldwise/data/splits/by_column.py.
name: column

# The column that decides each row's fold. It is not a feature unless `features` names it. Required.
column: null
