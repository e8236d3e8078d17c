"""Fit one peer to train.parquet, and print its loss on test.parquet: RMSE, or log loss.

python automl.py FOLDER TARGET default|bagged|boosters|lightgbm|catboost|quick|standard|thorough

The last three are the efforts of foldwise's own model, so that it is measured in the same way.
"""

import json
import os
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd

folder, target, peer = sys.argv[1:]
train, test = (pd.read_parquet(f"{folder}/{part}.parquet") for part in ("train", "test"))
y, actual = train[target], test.pop(target)
is_classes = y.dtype.kind != "f"
if peer in ("quick", "standard", "thorough"):
    import foldwise

    settings = {"dataset.target": target, "model": "auto", "model.effort": peer, "split": "none"}
    table = foldwise.run(None, settings | {"output.report": False}, data=train).predict(test)
    classes = [name.removeprefix("p_") for name in table if name.startswith("p_")]
    model = SimpleNamespace(
        predict=lambda _: table["predicted"], predict_proba=lambda _: table.filter(regex="^p_")
    )
elif peer in ("default", "bagged", "boosters"):
    from autogluon.tabular import TabularPredictor
    from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config

    kind = ("binary" if y.nunique() == 2 else "multiclass") if is_classes else "regression"
    metric = "log_loss" if is_classes else "root_mean_squared_error"
    model = TabularPredictor(target, kind, metric, verbosity=0)
    models = get_hyperparameter_config("default")
    if peer == "boosters":
        models = {name: models[name] for name in ("GBM", "CAT", "XGB")}
    bagging = {
        "num_bag_folds": 8,
        "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"},
    }
    cores = len(os.sched_getaffinity(0))
    model.fit(
        train, hyperparameters=models, num_cpus=cores, **(bagging if peer == "bagged" else {})
    )
    # AutoGluon skips a model whose library is missing, and says so only in its log.
    fitted = " ".join(model.model_names())
    assert peer == "boosters" or ("NeuralNetTorch" in fitted and "NeuralNetFastAI" in fitted)
    classes = model.class_labels
else:
    X = train.drop(columns=target)
    text = [name for name in X if X[name].dtype.kind == "O"]
    for name in text:
        levels = pd.CategoricalDtype(pd.concat([X[name], test[name]]).fillna("gap").unique())
        X[name], test[name] = (part[name].fillna("gap").astype(levels) for part in (X, test))
    X.columns = test.columns = [f"c{number}" for number in range(X.shape[1])]
    if peer == "lightgbm":
        from lightgbm import LGBMClassifier, LGBMRegressor

        model = (LGBMClassifier if is_classes else LGBMRegressor)(verbose=-1)
    else:
        from catboost import CatBoostClassifier, CatBoostRegressor

        levels = list(X.select_dtypes("category"))
        model = (CatBoostClassifier if is_classes else CatBoostRegressor)(
            cat_features=levels, verbose=0
        )
    classes = getattr(model.fit(X, y), "classes_", None)
if is_classes:
    given = np.asarray(model.predict_proba(test))[actual.to_numpy()[:, None] == np.array(classes)]
    loss = -np.log(np.maximum(given, 2.0**-52)).mean()
else:
    loss = np.sqrt(np.mean((np.asarray(model.predict(test)) - actual) ** 2))
print(json.dumps(float(loss)))
