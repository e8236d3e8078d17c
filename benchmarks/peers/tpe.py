"""Optuna's TPE around cross_val_score of an elastic-net pipeline, on both cores."""

import json
import sys

import optuna
from ames_pipeline import FOLDS, pipeline, read_ames
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import cross_val_score

X, y = read_ames(sys.argv[1])


def objective(trial):
    alpha = trial.suggest_float("alpha", 1, 1e4, log=True)
    model = ElasticNet(alpha, l1_ratio=trial.suggest_float("l1_ratio", 0.1, 1))
    scores = cross_val_score(
        pipeline(model), X, y, cv=FOLDS, scoring="neg_mean_squared_error", n_jobs=-1
    )
    return (-scores.mean()) ** 0.5


study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=50)
print(json.dumps({"first": study.trials[0].value, "best": study.best_value}))
