# Tune by Optuna's TPE sampler, inside each training set.
# Settings: space, trials, time_limit, folds, prune.
name: tpe
