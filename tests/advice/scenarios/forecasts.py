"""Advice on series and their backtest."""

import numpy as np
import pandas as pd

from tests.advice.scenario import error, finding, noise
from tests.forecasting.samples import shops

FORECAST = "dataset.time=date", "dataset.group=shop", "forecast.horizon=3"
QUICK = *FORECAST, "model=seasonal_naive"


@error("are both for the period")
def two_rows_in_a_period():
    return pd.concat([shops(2), shops(2, seed=1)[:5]]), *QUICK


@error("not evenly spaced")
def single_sales():
    frame = shops(1, 200, "12h")
    return frame.assign(date=frame["date"] + pd.to_timedelta(noise(200).round(2), "h")), *QUICK


@error("needs that many horizons")
def too_many_origins():
    return shops(2, 20), *QUICK, "split.folds=9"


@error("too few to test a forecast")
def horizon_as_long_as_the_history():
    return shops(2, 4), *QUICK


@error("no features to select among")
def selection_without_features():
    return shops(4, 30), *FORECAST, "selection=forward", "split.folds=1"


@finding("missing_periods")
def days_without_sales():
    frame = shops(3, 80, "D", 7).assign(y=np.random.default_rng(0).poisson(1.5, 240))
    return frame[frame["y"] > 0], *QUICK


@finding("no_intervals")
def no_backtest():
    return shops(2), *QUICK, "split=none"


@finding("looks_like_forecast")
def series_run_as_rows():
    return (shops(3),)
