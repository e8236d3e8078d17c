# A regressor from scikit-learn, or from any installed package with the same interface.
# docs/generate.py writes this file from runner/tabular/models/sklearn.py.
name: sklearn

# The import path of its class.
estimator: sklearn.ensemble.ExtraTreesRegressor

# The arguments of the class. `random_state` is the run's seed unless it is given.
params: {}
