# Unlike models, fitted on inner folds and weighted by how well they predict together.
# docs/generate.py writes this file from runner/foldwise/tabular/models/auto.py.
name: auto

# How the target is spread around its mean. `auto` takes classes as classes. Under `glm` or an
# exposure it takes `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0. One of:
# auto, gaussian, binomial, poisson, negative_binomial, gamma, tweedie.
family: auto

# Under `tweedie`, the power of the mean that the variance grows with.
power: 1.5

# How many members it fits, and how long. The clock has no say, so a run replays exactly. One of:
# quick, standard, thorough.
effort: standard
