# An ensemble of different models, weighted by their error on inner folds.
# docs/generate.py writes this file from runner/foldwise/tabular/models/auto.py.
name: auto

# The target's distribution. `auto` treats classes as classes. Under `glm` or an exposure it takes
# `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0. One of: auto, gaussian,
# binomial, poisson, negative_binomial, gamma, tweedie.
family: auto

# Under `tweedie`, the power of the mean that the variance grows with.
power: 1.5

# How many members to fit, and for how long. It sets no time limit, so a run replays exactly. One
# of: quick, standard, thorough.
effort: standard
