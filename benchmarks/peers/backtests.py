"""Backtest with statsforecast or mlforecast: FILE MODEL HORIZON SEASON ORIGINS. Prints the MASE."""

import json
import os
import sys

import pandas as pd

path, model = sys.argv[1:3]
horizon, season, origins = map(int, sys.argv[3:6])
frame = pd.read_csv(path).rename(columns={"series": "unique_id"})
frame["ds"] = pd.factorize(frame.pop("time"), sort=True)[0]

if model in ("AutoETS", "SeasonalNaive"):
    from statsforecast import StatsForecast, models

    own = getattr(models, model)(season_length=season, alias="predicted")
    cores = len(os.sched_getaffinity(0)) if model == "AutoETS" else 1
    forecaster = StatsForecast([own], freq=1, n_jobs=cores)
    tested = forecaster.cross_validation(horizon, frame, origins, step_size=horizon)
    if "--future" in sys.argv:
        forecaster.forecast(horizon, frame)
else:
    from mlforecast import MLForecast
    from mlforecast.target_transforms import Differences, LocalStandardScaler

    if model == "ridge":
        from sklearn.linear_model import Ridge

        estimator = Ridge()
    else:
        from lightgbm import LGBMRegressor

        estimator = LGBMRegressor(verbose=-1)
    forecaster = MLForecast(
        {"predicted": estimator},
        freq=1,
        lags=range(1, season + 1),
        target_transforms=[Differences([season]), LocalStandardScaler()],
    )
    tested = forecaster.cross_validation(frame, origins, horizon)
    if "--future" in sys.argv:
        forecaster.fit(frame).predict(horizon)

change = frame.groupby("unique_id")["y"].diff(season).abs()
errors = []
for cutoff, rows in tested.groupby("cutoff"):
    scale = change[frame["ds"] <= cutoff].groupby(frame["unique_id"]).mean()
    errors.append((rows["y"] - rows["predicted"]).abs() / rows["unique_id"].map(scale))
print(json.dumps(pd.concat(errors).mean()))
