# A linear model of one quantile of the target, scored by pinball loss.
# docs/generate.py writes this file from runner/foldwise/tabular/models/quantile.py.
name: quantile

# The share of the actual values that should lie below their predictions.
quantile: 0.5
