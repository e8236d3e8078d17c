# An M-estimate, which gives less weight to rows with large residuals.
# docs/generate.py writes this file from runner/foldwise/tabular/models/robust.py.
name: robust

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

# `huber` limits the influence of an outlier, and Tukey's `biweight` ignores a gross one. One of:
# huber, biweight.
loss: huber
