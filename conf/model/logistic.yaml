# Logistic regression for two classes or more, with standard errors, odds ratios and tests.
# docs/generate.py writes this file from runner/foldwise/tabular/models/logistic.py.
name: logistic

# The standard errors. `hc1` and `hc3` allow unequal variances, `cluster` also correlation within
# groups of rows, and `newey_west` correlation between nearby times. `auto` clusters by the column
# of `split=group`. Otherwise it is `classic`, except that `logistic` and `glm` take the plain
# sandwich (HC0) under weights or overdispersion. One of: auto, classic, hc1, hc3, cluster,
# newey_west.
errors: auto

# The one or two columns whose values group the rows, for `errors: cluster`.
cluster: null

# The column of dates or numbers that orders the rows, for `errors: newey_west`.
time: null

# How many periods apart `newey_west` allows correlation. `auto` is 4 (T / 100)^(2/9).
lags: auto
