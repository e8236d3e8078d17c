# Cox's proportional hazards, for a duration with `dataset.event`. Ties are Efron's.
# docs/generate.py writes this file from runner/foldwise/survival/cox.py.
name: cox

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

# Columns whose levels each get a baseline hazard of their own, in place of a hazard ratio.
strata: []

# A ridge penalty on the standardised slopes. With one, there are no tests.
alpha: 0.0
