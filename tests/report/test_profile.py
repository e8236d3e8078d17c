"""The stored profile, against pandas and NumPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from foldwise.core.binning import log_edges, round_edges, spread_sample
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import Dataset
from foldwise.data.profile import profile
from foldwise.store.folder import Contents

FINITE = st.floats(-1e150, 1e150)


def tables_of(frame, target=None, raw=None):
    tables = profile(Cleaned(frame, Dataset(target=target), raw=raw))
    return {
        name: pd.DataFrame({key: np.asarray(values) for key, values in table.items()})
        for name, table in tables.items()
    }


@pytest.fixture
def gappy(homes):
    frame = homes.copy()
    frame.loc[::7, "area"] = frame.loc[::5, "age"] = frame.loc[::9, "town"] = np.nan
    return frame


def test_numbers_agree_with_pandas(gappy):
    tables = tables_of(gappy, "price")
    numbers = gappy[["area", "age", "price"]]
    facts = tables["columns"].set_index("column").loc[numbers.columns]
    expected = numbers.describe([0.05, 0.25, 0.5, 0.75, 0.95]).drop(["count", "std"]).T
    assert_allclose(facts[["mean", "min", "q05", "q25", "median", "q75", "q95", "max"]], expected)
    assert facts["gaps"].tolist() == numbers.isna().sum().tolist()
    assert_allclose(facts["target_correlation"], numbers.corr()["price"], atol=1e-6)
    assert len(tables["correlations"]) == 3
    for first, second, r in tables["correlations"].itertuples(index=False):
        assert r == pytest.approx(numbers[first].corr(numbers[second]), abs=1e-6)
    bins = tables["distributions"].query("column == 'area'")
    edges = [*bins["low"], bins["high"].iloc[-1]]
    assert bins["count"].tolist() == np.histogram(gappy["area"].dropna(), edges)[0].tolist()


def test_the_target_by_level_agrees_with_pandas(gappy):
    levels = tables_of(gappy, "price")["distributions"].query("column == 'town'").set_index("level")
    expected = gappy.groupby("town")["price"].describe().loc[levels.index]
    ours = levels[["count", "target_mean", "target_q25", "target_median", "target_q75"]]
    assert_allclose(ours, expected[["count", "mean", "25%", "50%", "75%"]])
    assert levels["count"].is_monotonic_decreasing


def test_only_what_cleaning_changed_is_described_twice(homes):
    cleaned = homes.drop(columns="owner").assign(age=homes["age"].round(), new=1.0)
    facts = tables_of(cleaned, "price", raw=homes)["columns"]
    assert facts.groupby("column")["stage"].agg(list).to_dict() == {
        "owner": ["before"],
        "area": ["both"],
        "age": ["before", "after"],
        "town": ["both"],
        "price": ["both"],
        "new": ["after"],
    }


def test_a_long_table_is_sampled_but_its_gaps_and_extremes_are_exact():
    values = np.random.default_rng(0).normal(size=300_000)
    values[[5, 77]], values[123_456] = np.nan, 99
    tables = tables_of(pd.DataFrame({"x": values, "z": -values}))
    facts = tables["columns"].iloc[0]
    assert (facts["rows"], facts["sampled_rows"]) == (300_000, 50_000)
    assert (facts["gaps"], facts["max"]) == (2, 99)
    assert facts["q75"] == pytest.approx(0.6745, abs=0.02)
    assert len(tables["sample"]) == 1_000


def test_a_wide_table_stays_small_and_keeps_its_target():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3_000))).add_prefix("x")
    tables = profile(Cleaned(frame, Dataset(target="x2999")))
    assert tables["columns"]["column"][-1].as_py() == next(iter(tables["sample"])) == "x2999"
    assert sum(map(len, Contents.of_tables(tables).files.values())) < 1_000_000


@given(st.lists(FINITE | st.integers(-9, 9).map(float) | st.just(np.nan), min_size=1))
def test_the_bins_hold_every_value_once(values):
    tables = tables_of(pd.DataFrame({"x": values}))
    known, bins = [value for value in values if value == value], tables["distributions"]
    assert bins["count"].sum() == len(known)
    for low, high, count in zip(bins["low"], bins["high"], bins["count"], strict=True):
        assert sum(low < v < high for v in known) <= count <= sum(low <= v <= high for v in known)


@given(FINITE, FINITE, st.integers(4, 60))
def test_round_edges_cover_the_range_with_few_bins(one, other, most):
    low, high = sorted([one, other])
    edges = round_edges(low, high, most)
    assert edges[0] <= low <= high <= edges[-1]
    assert 1 <= len(edges) - 1 <= most + 2
    assert (np.diff(edges) > 0).all()


def test_edges_are_round():
    assert round_edges(0.13, 0.58, 5).tolist() == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    assert log_edges(130).tolist() == [0, 1, 2, 5, 10, 20, 50, 100, 200]


@given(st.integers(0, 10**9), st.integers(1, 300))
def test_a_sample_is_ordered_distinct_and_spread(count, most):
    rows = spread_sample(count, most)
    assert len(rows) == min(count, most)
    steps = np.diff([-1, *rows, count])
    assert 0 < steps.min() <= steps.max() <= 2 * count / most + 2
