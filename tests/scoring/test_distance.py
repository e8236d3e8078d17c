from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from foldwise.execution.monitoring.bins import NumberBins
from foldwise.execution.monitoring.dependence import Clusters, effective_rows, time_blocks
from foldwise.execution.monitoring.distance import distance, is_beyond_chance


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(1, 50)), min_size=2, max_size=7))
def test_the_distance_is_the_largest_change_of_any_set_or_range(counts):
    first, second = (np.array(counts) / np.sum(counts, axis=0)).T
    change = second - first
    sets = (abs(change @ chosen) for chosen in product([0, 1], repeat=len(change)))
    ranges = (abs(change[low:high].sum()) for low, high in combinations(range(len(change)), 2))
    assert distance(change, is_ordered=False) == pytest.approx(max(sets))
    assert distance(change, is_ordered=True) == pytest.approx(max(ranges))


@pytest.mark.parametrize("hits", [20, 26, 38, 45, 95])
def test_two_bins_are_judged_as_by_fishers_exact_test(hits):
    p = stats.fisher_exact([[20, 80], [hits, 100 - hits]]).pvalue
    shares = np.array([0.2, 0.8]), np.array([hits, 100 - hits]) / 100
    assert is_beyond_chance(*shares, (100, 100), False, 0.025) == (p < 0.025)


@given(st.lists(st.floats(-1e9, 1e9, width=32), min_size=1, max_size=60))
def test_every_training_value_lies_between_the_outer_edges(values):
    bins = NumberBins.learn(np.array(values))
    placed = bins.of(np.array([*values, np.nan]))
    assert bins.edges == sorted(bins.edges) and bins.labels[placed[-1]] == "gaps"
    assert placed[:-1].min() >= 1 and placed[:-1].max() < len(bins.edges)


def worth(values, clusters):
    correlations = clusters.correlations(1 * (values > np.median(values)), is_ordered=True)
    return effective_rows(len(values), clusters.sizes, correlations)


def test_copies_of_a_row_are_worth_one_row():
    groups = np.arange(4000) // 8
    values = np.random.default_rng(0).normal(size=4000)
    assert worth(values[groups], Clusters(groups)) == pytest.approx(500, rel=0.01)
    assert worth(values, Clusters(groups)) == pytest.approx(4000, rel=0.15)


def test_serial_correlation_costs_rows_and_a_trend_does_not():
    times, noise = np.arange(40_000), np.random.default_rng(0).normal(size=40_000)
    clusters = Clusters(blocks=time_blocks(times))
    # The signs of normal values with a correlation r have a correlation of 2 arcsin(r) / π.
    effect = 1 + 2 * (2 / np.pi * np.arcsin(0.8 ** np.arange(1, 200))).sum()
    serial = signal.lfilter([1], [1, -0.8], noise)
    assert worth(serial, clusters) == pytest.approx(40_000 / effect, rel=0.25)
    assert worth(noise + times / 10_000, clusters) > 30_000
