"""Steps and seasons, and series that are awkward in one way or another."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from foldwise import InputError
from foldwise.forecasting.periods import Calendar
from tests.forecasting.samples import findings, run, score, shops

STEPS = {
    "15min": ("15 minutes", 96),
    "h": ("hour", 24),
    "bh": ("hour, 40 to a week", 8),
    "D": ("day", 7),
    "B": ("business day", 5),
    "W-WED": ("week", 52),
    "28D": ("4 weeks", 13),
    "MS": ("month", 12),
    "ME": ("month", 12),
    "QE": ("quarter", 4),
    "YS": ("year", 1),
}


@pytest.mark.parametrize("step", STEPS)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(day=st.integers(0, 3000), gaps=st.sets(st.integers(1, 148), max_size=2))
def test_the_coming_periods_are_those_of_pandas(step, day, gaps):
    start = pd.Timestamp("1990-01-01") + pd.Timedelta(days=day)
    times = pd.Series(pd.date_range(start, periods=170, freq=step))
    calendar = Calendar.of(seen := times[:150].drop(gaps))
    assert (calendar.step_name, calendar.seasons[0]) == STEPS[step]
    assert_array_equal(calendar.locate(seen)[0], seen.index)
    assert_array_equal(calendar.times(np.arange(170)), times)


@pytest.mark.parametrize(
    ("times", "season", "following"),
    [
        (np.arange(1950, 1990), 1, 1990),
        (np.arange(0, 200, 5), 1, 200),
        ((2000 + np.arange(48) / 12).round(3), 12, 2004),
    ],
)
def test_times_may_be_numbers(times, season, following):
    calendar = Calendar.of(pd.Series(times, dtype=float))
    assert (calendar.seasons[0], calendar.times(np.array([len(times)]))[0]) == (season, following)


def test_months_written_as_numbers_are_not_taken_for_a_step_of_one():
    frame = shops(2)
    frame["date"] = frame["date"].dt.year * 100 + frame["date"].dt.month
    with pytest.raises(InputError, match="parse_date"):
        run(frame)


def test_the_order_of_the_rows_changes_nothing():
    frame = shops(5)
    found = [run(own, "split.folds=2").forecasts for own in (frame, frame.sample(frac=1))]
    pd.testing.assert_frame_equal(*found)


def test_two_columns_may_name_a_series():
    frame = shops(6)
    number = frame["shop"].str[-1].astype(int)
    split = frame.assign(shop=np.where(number < 3, "north", "south"), item=number % 3)
    coming = run(split, "dataset.group=[shop,item]").forecasts
    assert coming.columns[:3].tolist() == ["shop", "item", "date"]
    assert_allclose(coming["predicted"], run(frame).forecasts["predicted"])


def test_missing_periods_keep_the_season_in_place():
    whole = shops()
    frame = whole.drop(np.random.default_rng(0).choice(len(whole), 70, replace=False))
    found = run(frame, "split.folds=2", model=None)
    assert "missing_periods" in findings(found)
    assert score(found) < 1.2 * score(run(whole, "split.folds=2", model=None))


def test_short_new_ended_and_constant_series():
    frame = shops()
    shop, age = frame["shop"].str[-2:].astype(int), frame.groupby("shop").cumcount()
    frame.loc[shop == 3, "y"], frame.loc[shop == 4, "y"] = 7, 0
    frame.loc[shop == 5, "y"] -= frame.loc[shop == 5, "y"].mean()
    is_cut = ((shop == 0) & (age < 59)) | ((shop == 1) & (age < 50)) | ((shop == 2) & (age > 30))
    found = run(frame := frame[~is_cut], "split.folds=3", "model.boosting=true", model=None)
    assert "shop 02" in findings(found)["ended_series"]
    assert "shop 00, shop 01" in findings(found)["short_series"]
    coming = found.forecasts.set_index("shop")
    assert coming.notna().all(axis=None) and "shop 02" not in coming.index
    assert_allclose(coming.loc[["shop 03", "shop 04"], "predicted"], [7] * 6 + [0] * 6, atol=1e-6)
    assert_allclose(coming.loc["shop 00", "predicted"], frame["y"].iloc[0], rtol=0.3)
    assert coming.loc["shop 05", "predicted"].min() < 0
    assert "shop 00" not in set(found.predictions["shop"])


def test_mostly_zero_demand_keeps_its_mean_with_or_without_its_zero_rows():
    frame = shops(20, 150, "D", 7).assign(y=np.random.default_rng(0).poisson(0.25, 3000))
    frame.loc[::150, "y"] = frame.loc[149, "y"] = 1
    found = run(frame, "split.folds=2", horizon=7, model=None)
    assert "intermittent_series" in findings(found)
    assert found.forecasts["predicted"].mean() == pytest.approx(0.25, rel=0.25)
    assert found.forecasts["lower"].min() == 0
    assert score(found, metric="rmse") < 0.85 * score(found, "baseline", "rmse")
    sparse = run(frame.query("y > 0"), "split.folds=2", "forecast.gaps=zero", horizon=7, model=None)
    pd.testing.assert_frame_equal(sparse.forecasts, found.forecasts)


def test_two_rows_for_a_period_stop_the_run_unless_they_are_added_up():
    frame = shops(3)
    halves = pd.concat([frame.assign(y=frame["y"] / 2)] * 2)
    with pytest.raises(InputError, match=r"Rows 1 and 181 .* 2018-01-01 of 'shop 00'.*=sum"):
        run(halves)
    halves["date"] += pd.to_timedelta(np.random.default_rng(0).integers(0, 600, 360), "h")
    added = run(halves, "forecast.duplicates=sum", "forecast.step=month")
    pd.testing.assert_frame_equal(added.forecasts, run(frame).forecasts)


@pytest.mark.parametrize(
    ("rows", "step", "first", "last", "following"),
    [
        ("D", "month", "2021-01-20", "2023-03-10", "2023-03-01"),
        ("D", "month", "2021-01-01", "2023-02-28", "2023-03-01"),
        ("B", "month", "2021-01-01", "2023-04-28", "2023-05-01"),
        ("MS", "month", "2021-01-01", "2023-03-01", "2023-04-01"),
        ("D", "week", "2022-09-01", "2023-03-11", "2023-03-06"),
        ("bh", "business_day", "2023-02-01", "2023-03-10 13:00", "2023-03-10"),
        ("bh", "business_day", "2023-02-01", "2023-03-10 16:00", "2023-03-13"),
    ],
)
def test_a_period_is_added_up_only_if_the_rows_cover_it(rows, step, first, last, following):
    times = pd.date_range(first, last, freq=rows)
    frame = pd.DataFrame({"shop": "a", "date": times, "y": np.linspace(100, 101, len(times))})
    settings = f"forecast.step={step}", "forecast.duplicates=sum"
    found = run(frame, *settings, horizon=2, model="seasonal_naive")
    assert found.forecasts["date"][0] == following
    totals = found.series_paths["actual"]
    assert totals.min() > 0.85 * totals.max()


@pytest.mark.parametrize("start", ["2023-03-10", "2023-10-15"])
def test_hours_stay_on_the_local_clock_across_daylight_saving(start):
    times = pd.date_range(start, periods=24 * 21, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"shop": "a", "date": times.astype(str), "y": 1.0 + times.hour})
    found = run(frame, "split.folds=7", horizon=24, model="seasonal_naive")
    assert score(found, metric="mae") == 0
    coming = found.forecast()
    assert_array_equal(coming["predicted"], 1 + coming["date"].dt.hour)


def test_a_repeated_hour_without_a_zone_is_named_as_daylight_saving():
    times = pd.date_range("2023-10-15", periods=500, freq="h", tz="Europe/Berlin")
    frame = pd.DataFrame({"shop": "a", "date": times.tz_localize(None), "y": 1.0 + times.hour})
    with pytest.raises(InputError, match=r"2023-10-29 02:00:00.*daylight saving"):
        run(frame)


def test_one_short_series_needs_no_group():
    frame = pd.DataFrame({"date": np.arange(2015, 2023), "y": 10.0 + 2 * np.arange(8)})
    found = run(frame, "~dataset.group", horizon=2, model=None).forecast()
    assert found.columns.tolist() == ["date", "horizon", "predicted", "lower", "upper"]
    assert_allclose(found[["date", "predicted"]], [[2023, 26], [2024, 28]], rtol=0.06)


def test_a_period_with_no_transaction_sums_to_zero_unless_gaps_are_called_unknown():
    frame = shops(2, 30).query("index != 28")
    for overrides, actual in ([], [0]), (["forecast.gaps=unknown"], []):
        found = run(frame, "forecast.duplicates=sum", *overrides, model="seasonal_naive")
        assert found.predictions.query("actual < 1")["actual"].tolist() == actual


def test_the_baseline_of_less_than_a_season_is_said_to_be_the_last_value():
    frame = shops(2, 11)
    found = run(frame, "split.folds=1", horizon=1, model="seasonal_naive")
    assert found.predictions["baseline"].tolist() == frame["y"][[9, 20]].tolist()
    assert "repeating the last value" in str(found.manifest)


def test_a_column_that_restates_the_horizon_is_no_weak_spot():
    frame = shops(40, 72).assign(month=lambda rows: rows["date"].dt.month)
    noise = np.random.default_rng(0).uniform(0.5, 1.5, len(frame))
    frame["y"] *= np.where(frame["month"] == 12, noise, 1)
    found = run(frame, "features.drop=[month]", horizon=12)
    assert not found.path.joinpath("worst_subgroup.csv").exists()


def test_a_target_of_ones_counts_the_rows_of_each_period():
    frame = shops(1, 30).assign(y=1)
    events = frame.loc[frame.index.repeat(1 + frame.index % 3)]
    found = run(events, "forecast.duplicates=sum", "split.folds=1", model="seasonal_naive")
    assert found.predictions["actual"].tolist() == [1, 2, 3, 1, 2, 3]
