# A linear model of one quantile of the target, scored by pinball loss.
# docs/generate.py writes this file from runner/foldwise/tabular/models/quantile.py.
name: quantile

# The standard errors. `auto` allows for unequal variances, weights, `dataset.group`, absorbed
# panels and `dataset.time`, with corrections for small samples. The others are the textbook
# formulas: `hc1` and `hc3` allow unequal variances, `cluster` also correlation within groups of
# rows, and `newey_west` correlation between nearby times. One of: auto, classic, hc1, hc3, cluster,
# newey_west.
errors: auto

# The column to cluster the errors by, in place of `dataset.group`. `cluster` takes two too.
cluster: null

# The column of dates or numbers that orders the rows, in place of `dataset.time`.
time: null

# How many periods apart `newey_west` allows correlation. `auto` is 4 (T / 100)^(2/9).
lags: auto

# The share of the actual values that should lie below their predictions.
quantile: 0.5
