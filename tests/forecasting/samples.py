"""Generated series, and a short way to forecast them."""

import numpy as np
import pandas as pd

import foldwise

SETTINGS = ["dataset.target=y", "dataset.time=date", "dataset.group=shop", "output.report=false"]


def shops(count=12, periods=60, step="MS", season=12, seed=0, start="2018-01-01"):
    """Series of very different sizes, each with a wandering level and its own season."""
    random = np.random.default_rng(seed)
    angles = 2 * np.pi * np.arange(periods) / season + random.uniform(0, 6, (count, 1))
    levels = random.normal(0.003, 0.02, (count, periods)).cumsum(axis=1)
    logs = levels + 0.3 * np.sin(angles) + random.normal(0, 0.05, (count, periods))
    return pd.DataFrame(
        {
            "shop": np.repeat([f"shop {number:02}" for number in range(count)], periods),
            "date": np.tile(pd.date_range(start, periods=periods, freq=step), count),
            "y": (np.exp(logs + random.uniform(3, 9, (count, 1)))).ravel().round(2),
        }
    )


def run(frame, *overrides, horizon=6, model="ridge"):
    chosen = [f"model={model}"] if model else []
    settings = [*SETTINGS, f"forecast.horizon={horizon}", "jobs=1", *chosen, *overrides]
    return foldwise.run(None, settings, data=frame)


def score(found, predictor="model", metric="mase"):
    scores = found.metrics.set_index(["predictor", "part", "metric"])["value"]
    return scores[predictor, "test", metric]


def findings(found):
    return dict(zip(found.findings["kind"], found.findings["message"], strict=True))
