# A linear model with a penalty on the sizes of the slopes, which sets some of them to zero.
# docs/generate.py writes this file from runner/foldwise/tabular/models/lasso.py.
name: lasso

# The target's distribution. `auto` treats classes as classes. Under `glm` or an exposure it takes
# `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0. One of: auto, gaussian,
# binomial, poisson, negative_binomial, gamma, tweedie.
family: auto

# Under `tweedie`, the power of the mean that the variance grows with.
power: 1.5

# The penalty on the standardised terms, as in scikit-learn; `auto` cross-validates it.
alpha: auto

# The values that `auto` tries. By default, 100 that span the whole path.
alphas: []

# How many inner folds score each alpha.
folds: 5

# Whether `auto` takes the largest alpha within one standard error of the best.
one_standard_error: false

# Whether alpha applies to the target scaled to variance 1, so that it means the same in any units.
# `auto` does so only for the elastic net's default path, where units would alter the mix of
# penalties.
scale_target: auto
