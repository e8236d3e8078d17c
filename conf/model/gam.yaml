# A smooth curve for each number and an effect for each level, as smooth as the data says.
# docs/generate.py writes this file from runner/foldwise/tabular/models/gam.py.
name: gam

# How the target is spread around its mean. `auto` takes classes as classes. Under `glm` or an
# exposure it takes `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0. One of:
# auto, gaussian, binomial, poisson, negative_binomial, gamma, tweedie.
family: auto

# Under `tweedie`, the power of the mean that the variance grows with.
power: 1.5

# The most knots of a curve. It limits how far a curve can bend, not how far it does.
knots: 12
