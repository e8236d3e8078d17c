# A linear model on standardised terms, by following the gradient from zero.
# docs/generate.py writes this file from runner/foldwise/tabular/models/gradient_descent.py.
name: gradient_descent

# The target's distribution. `auto` treats classes as classes. Under `glm` or an exposure it takes
# `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0. One of: auto, gaussian,
# binomial, poisson, negative_binomial, gamma, tweedie.
family: auto

# Under `tweedie`, the power of the mean that the variance grows with.
power: 1.5

# Rows per step: `all` is batch descent, 1 stochastic, and a number between mini-batch.
batch_size: all

# The first step size. `auto` takes one that cannot diverge on the training rows.
step: auto

# How the step shrinks. `adaptive` halves it whenever the loss stops falling from one run of epochs
# to the next. `auto` is that for small batches. For batch descent it is `constant` for numbers, and
# for classes and families it takes Barzilai and Borwein's steps. One of: auto, constant, inverse,
# inverse_sqrt, adaptive.
schedule: auto

# The two inverse schedules divide the step by `1 + decay * epoch`, or by its root.
decay: 0.01

# The most passes over the rows. For classes and families, running out of them is an error.
epochs: 10000

# Stop when the training R² is this close to that of the exact solution: by default 1e-10 for batch
# descent, and else 1e-5. For classes and families, R² is of the deviance.
tolerance: null
