# A smooth curve for each number and an effect for each level, with automatic smoothing.
# docs/generate.py writes this file from runner/foldwise/tabular/models/gam.py.
name: gam

# The target's distribution. `auto` treats classes as classes. Under `glm` or an exposure it takes
# `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0. One of: auto, gaussian,
# binomial, poisson, negative_binomial, gamma, tweedie.
family: auto

# Under `tweedie`, the power of the mean that the variance grows with.
power: 1.5

# The most knots of a curve. It caps the curve's flexibility, and the data decides how much is used.
knots: 12
