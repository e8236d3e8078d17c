"""The smoothing filter, the table of lags, the combination and the intervals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from foldwise.forecasting.intervals import Errors, Widths
from foldwise.forecasting.lags import Cases, LagTable
from foldwise.forecasting.models.exponential_smoothing import damped_trend
from foldwise.forecasting.observations import Layout, Observations
from foldwise.forecasting.panel import Panel
from foldwise.forecasting.periods import Calendar
from tests.forecasting.samples import run, score, shops


@pytest.mark.parametrize(("alpha", "beta", "phi"), [(0.3, 0.05, 0.95), (0.85, 0.5, 0.85)])
def test_the_filter_is_statsmodels_damped_trend(alpha, beta, phi):
    from statsmodels.tsa.exponential_smoothing.ets import ETSModel

    values = pd.Series(np.random.default_rng(0).normal(0.2, 1, 50).cumsum())
    start = {"initialization_method": "known", "initial_level": values[0], "initial_trend": 0}
    theirs = ETSModel(values, trend="add", damped_trend=True, **start).smooth([alpha, beta, phi])
    [forecast], [errors] = damped_trend(values.to_numpy()[None], alpha, beta, phi, 7)
    assert_allclose(forecast, theirs.forecast(7))
    assert_allclose(errors, theirs.resid, atol=1e-10)


@pytest.mark.parametrize(("step", "season"), [("MS", 12), ("h", 24), ("YS", 1)])
def test_a_training_row_uses_nothing_after_its_own_origin(step, season):
    frame = shops(3, 400 if step == "h" else 60, step, season).iloc[7:]
    frame = frame.assign(price=np.random.default_rng(0).uniform(1, 2, len(frame)))
    seen = Observations.of(frame, Layout("y", "date", ("shop",), Calendar.of(frame["date"])))
    panel = Panel.of(seen, np.arange(len(frame)), ["price"], [], 15, season)
    table = LagTable(panel, 4, panel.seasons, ["price"])
    for length in 9, 20, panel.length - 15:
        earlier = replace(table, panel=panel.until(length))
        vars(earlier)["scaling"] = table.scaling
        cases = Cases.coming(earlier.panel)
        (ours, rough), (theirs, their_rough) = table.rows(cases), earlier.rows(cases)
        assert_allclose([rough, *ours.values()], [their_rough, *theirs.values()], atol=1e-9)


def test_the_combination_falls_back_on_seasonal_naive_where_that_is_best():
    steps = np.random.default_rng(0).normal(size=(20, 30, 7))
    frame = shops(20, 210, "D", 7).assign(y=100 + steps.cumsum(axis=1).ravel())
    found = run(frame, "split.folds=3", horizon=7, model=None)
    weights = found.combination.set_index("member")["weight"]
    assert weights["seasonal_naive"] > 3 * weights["exponential_smoothing"]
    assert score(found) < 1.05 * score(found, "baseline")


@pytest.mark.parametrize(("level", "least", "most"), [(0.95, 0.92, 0.98), (0.8, 0.74, 0.87)])
def test_intervals_hold_the_future_and_widen(level, least, most):
    frame = shops(80, 96)
    found = run(frame[frame["date"] < "2025-01-01"], horizon=12, model=None)
    coming = found.forecast(level=level).merge(frame)
    assert least < coming["y"].between(coming["lower"], coming["upper"]).mean() < most
    widths = (coming["upper"] - coming["predicted"]).to_numpy().reshape(80, 12)
    assert (np.diff(widths) > 0).all()
    assert 0.9 < found.horizons["coverage"].mean() < 0.98


def test_the_errors_from_a_recent_origin_count_more_than_those_before():
    def half_width(sizes):
        folds, series = np.divmod(np.arange(2000), 1000)
        errors = Errors(np.concatenate(sizes), series, folds, np.ones(2000, int))
        return Widths.of(errors, [str(name) for name in range(1000)], 1).quantile(0.95)

    # One origin has 100 large errors. They weigh 10% / 1.7 if it is the later, or 7% / 1.7 if not.
    calm, rough = np.ones(1000), np.repeat([1.0, 10.0], [900, 100])
    assert half_width([calm, rough]) > 5 * half_width([rough, calm])


def test_a_typo_in_one_series_does_not_change_how_the_intervals_of_another_grow():
    def growth(frame):
        coming = run(frame, model="seasonal_naive").forecast()
        margins = coming["upper"] - coming["predicted"]
        return margins[5] / margins[0]

    clean = shops(5)
    typo = clean.assign(y=clean["y"].mask(clean.index == 118, 1000 * clean["y"]))
    assert growth(typo) == pytest.approx(growth(clean), rel=0.1)


def test_a_forecast_of_one_period_from_few_errors_has_a_finite_interval():
    coming = run(shops(1), horizon=1).forecast()
    assert_array_equal(np.argsort(coming.loc[0, ["lower", "predicted", "upper"]]), [0, 1, 2])
    assert np.isfinite(coming["upper"][0])
