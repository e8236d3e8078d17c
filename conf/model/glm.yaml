# A generalised linear model of counts or amounts, with standard errors and tests.
# docs/generate.py writes this file from runner/foldwise/tabular/models/glm.py.
name: glm

# The target's distribution. `auto` treats classes as classes. Under `glm` or an exposure it takes
# `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0. One of: auto, gaussian,
# binomial, poisson, negative_binomial, gamma, tweedie.
family: auto

# Under `tweedie`, the power of the mean that the variance grows with.
power: 1.5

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

# From the mean to the linear predictor. `auto` is `logit` for classes, `identity` for `gaussian`
# without an exposure, and else `log`. One of: auto, log, identity, inverse, logit, probit, cloglog.
link: auto
