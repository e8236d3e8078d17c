# Logistic regression for two classes or more, with standard errors, odds ratios and tests.
# docs/generate.py writes this file from runner/tabular/models/logistic.py.
name: logistic

# The standard errors. `auto` is `classic`, but the plain sandwich (HC0) under weights or
# overdispersion. The others are as in `ols`. One of: auto, classic, hc1, hc3, cluster, newey_west.
errors: auto

# The one or two columns whose values group the rows, for `errors: cluster`.
cluster: null

# The column of dates or numbers that orders the rows, for `errors: newey_west`.
time: null

# How many periods apart `newey_west` allows correlation. `auto` is 4 (T / 100)^(2/9).
lags: auto
