# SGDRegressor, or SGDClassifier with the log loss, on the standardised terms.
# docs/generate.py writes this file from runner/foldwise/tabular/models/sgd.py.
name: sgd

# The kind of penalty. One of: l2, l1, elasticnet.
penalty: l2

# Its strength.
alpha: 0.0001

# The lasso's share of the penalty `elasticnet`.
l1_ratio: 0.15

# How the step shrinks. One of: invscaling, constant, adaptive.
learning_rate: invscaling

# The first step. `auto` is 0.01, or less if one row could make that diverge.
eta0: auto

# The most epochs. `auto` is 1,000 for numbers. For classes it is 100,000, and running out of them
# is an error.
max_iter: auto

# Stop when five epochs lower the loss by less than this share of the target's variance.
tol: 1.0e-05
