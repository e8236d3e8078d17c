# Least squares, with standard errors, tests and diagnostics.
# docs/generate.py writes this file from runner/foldwise/tabular/models/ols.py.
name: ols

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

# Whether to fit a constant.
intercept: true

# What to do with a term that depends on earlier ones: drop it, or use the pseudo-inverse. One of:
# drop, min_norm.
aliased: drop

# Columns whose levels each get a fixed effect, which the table of coefficients leaves out.
absorb: []
