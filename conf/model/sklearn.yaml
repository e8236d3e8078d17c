# An estimator from scikit-learn, or from any installed package with the same interface.
# docs/generate.py writes this file from runner/foldwise/tabular/models/sklearn.py.
name: sklearn

# The target's distribution. `auto` treats classes as classes. Under `glm` or an exposure it takes
# `poisson` for counts, `gamma` for amounts, and `tweedie` if some are 0. One of: auto, gaussian,
# binomial, poisson, negative_binomial, gamma, tweedie.
family: auto

# Under `tweedie`, the power of the mean that the variance grows with.
power: 1.5

# The import path of its class, or a call such as `sklearn.svm.SVR(C=10)`. For classes the default
# stands for `ExtraTreesClassifier`.
estimator: sklearn.ensemble.ExtraTreesRegressor

# The arguments of the class. `random_state` is the run's seed unless it is given.
params: {}

# Whether it gets a DataFrame of named terms, or an array. `auto` names them for a call.
column_names: auto

# Where to look for a module that is not installed. By default, beside the experiment file.
module_dir: null
