# Predict the training mean, rate or shares of the classes for every row.
# docs/generate.py writes this file from runner/foldwise/tabular/models/mean.py.
name: mean

# The target's distribution. `auto` treats classes as classes. Under `glm` or an exposure it takes
# `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0. One of: auto, gaussian,
# binomial, poisson, negative_binomial, gamma, tweedie.
family: auto

# Under `tweedie`, the power of the mean that the variance grows with.
power: 1.5
