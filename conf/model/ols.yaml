# Least squares, with standard errors, tests and diagnostics.
# docs/generate.py writes this file from runner/tabular/models/ols.py.
name: ols

# Whether to fit a constant.
intercept: true

# What to do with a term that depends on earlier ones: drop it, or use the pseudo-inverse. One of:
# drop, min_norm.
aliased: drop

# The standard errors: `hc3` allows unequal variances, `cluster` also correlated rows. One of:
# classic, hc3, cluster.
errors: classic

# The column whose values group the rows, for `errors: cluster`.
cluster: null
