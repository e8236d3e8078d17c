# Predict the training mean for every row.
# docs/generate.py writes this file from runner/tabular/models/mean.py.
name: mean
