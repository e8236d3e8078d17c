# Two-stage least squares, with tests of the instruments. All other terms are controls.
# docs/generate.py writes this file from runner/foldwise/instruments/iv.py.
name: iv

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

# Columns whose levels each get a fixed effect, which the table of coefficients leaves out.
absorb: []

# The columns that share unobserved causes with the target. Every term that is made from one is
# instrumented.
endogenous: []

# The columns that move the endogenous ones, and affect the target in no other way. Every term that
# is made from one is an excluded instrument.
instruments: []
