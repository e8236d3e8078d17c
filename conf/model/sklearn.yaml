# A regressor from scikit-learn, or from any installed package with the same interface.
# docs/generate.py writes this file from runner/tabular/models/sklearn.py.
name: sklearn

# The import path of its class, or a call such as `sklearn.svm.SVR(C=10)`.
estimator: sklearn.ensemble.ExtraTreesRegressor

# The arguments of the class. `random_state` is the run's seed unless it is given.
params: {}

# Whether it gets a DataFrame of named terms, or an array. `auto` names them for a call.
column_names: auto

# Where to look for a module that is not installed. By default, beside the experiment file.
module_dir: null
