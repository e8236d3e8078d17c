"""Extrapolating a fit's time from samples, checked on a simulated clock."""

import sys
import types

import numpy as np
import pytest

from foldwise.core import pace, timing
from foldwise.tabular.task import TabularTask

ROWS, TRAIN_SIZE, FITS = np.arange(500_000), 400_000, 6


@pytest.fixture
def estimate(monkeypatch):
    """Gives the estimate for fits that take `seconds(rows)`, and the time that it took to make."""

    def estimate(seconds, limit=0):
        spent = []
        monkeypatch.setattr(timing, "perf_counter", lambda: sum(spent))

        def fit(train, test):
            assert len(test) and not np.intersect1d(train, test).size
            spent.append(seconds(len(train)))

        return timing.seconds_of_fits(fit, ROWS, FITS, limit), sum(spent)

    return estimate


@pytest.mark.parametrize(
    "seconds",
    [
        lambda n: 1e-5 * n,
        lambda n: 2 + 1e-4 * n,
        lambda n: 0.01 + 1e-6 * n * np.log(n),
        lambda n: 0.01 + 1e-8 * n**2,
    ],
    ids=["linear", "with overhead", "sorting", "quadratic"],
)
def test_the_estimate_is_close_and_takes_a_small_share_of_the_run(estimate, seconds):
    actual = FITS * seconds(TRAIN_SIZE)
    estimated, spent = estimate(seconds)
    assert estimated == pytest.approx(actual, rel=0.2)
    assert spent < 0.12 * actual


def test_sampling_stops_early_for_a_run_that_is_clearly_within_the_limit(estimate):
    assert estimate(lambda n: 1e-7 * n, limit=3600)[1] < 1e-3 * FITS * 1e-7 * TRAIN_SIZE


def test_a_fit_that_imports_a_module_is_timed_again(estimate, monkeypatch):
    def seconds(rows):
        if rows > 1000 and "slow_import" not in sys.modules:
            monkeypatch.setitem(sys.modules, "slow_import", types.ModuleType("slow_import"))
            return 100
        return 1e-5 * rows

    assert estimate(seconds)[0] == pytest.approx(FITS * 1e-5 * TRAIN_SIZE)


def test_a_fit_that_compiles_a_kernel_is_timed_again(estimate):
    import numba

    numba.njit(lambda x: x + 1)(1)  # Finishes numba's own imports.
    add = numba.njit(lambda x: x + 2)

    def seconds(rows):
        if rows > 1000 and not add.signatures:
            return 100 * add(1)
        return 1e-5 * rows

    assert estimate(seconds)[0] == pytest.approx(FITS * 1e-5 * TRAIN_SIZE)


def test_samples_that_cannot_be_fitted_are_skipped(estimate):
    def needing(least):
        return lambda rows: 1e-5 * rows if rows >= least else 1 / 0

    assert estimate(needing(5000))[0] == pytest.approx(FITS * 1e-5 * TRAIN_SIZE)
    assert estimate(needing(10**9))[0] is None


@pytest.mark.parametrize("work", [lambda n: 30, lambda n: 1e-4 * n], ids=["capped", "growing"])
def test_the_work_that_follows_each_folds_fit_is_counted(monkeypatch, work):
    spent = []
    monkeypatch.setattr(timing, "perf_counter", lambda: sum(spent))

    def fit(train, test):
        spent.append(1e-5 * len(train))
        return lambda: spent.append(work(len(train)))

    actual = FITS * 1e-5 * TRAIN_SIZE + 5 * work(TRAIN_SIZE)
    assert timing.seconds_of_fits(fit, ROWS, FITS, folds=5) == pytest.approx(actual, rel=0.05)


def slow_run(cli, houses, monkeypatch, seconds, *settings):
    """Run a model whose every fit moves the clock on, and count its fits."""
    fits, fit = [], TabularTask.fit
    monkeypatch.setattr(pace, "monotonic", lambda: seconds * len(fits))
    monkeypatch.setattr(TabularTask, "fit", lambda *args: fits.append(1) or fit(*args))
    return cli("run", *houses, "model=ridge", "jobs=1", *settings), len(fits)


def test_a_run_that_was_not_timed_stops_once_its_pace_is_too_slow(cli, houses, monkeypatch):
    result, fits = slow_run(cli, houses, monkeypatch, 1800)
    assert (result.status, fits) == (2, 1)
    assert "1 of 5 folds, because at this pace they would take about 2.5 h" in result.err


def test_a_slow_search_stops_after_its_first_trial(cli, houses, monkeypatch):
    result, fits = slow_run(cli, houses, monkeypatch, 60, "search=random", "search.trials=20")
    assert (result.status, fits, "1 of 20 trials" in result.err) == (2, 5, True)


@pytest.mark.parametrize(
    ("seconds", "settings"),
    [
        (700, []),
        (1800, ["limits.seconds=10000"]),
        (1800, ["search=random", "search.trials=3", "search.time_limit=1e5"]),
    ],
)
def test_a_run_within_its_limit_is_not_stopped(cli, houses, monkeypatch, seconds, settings):
    assert slow_run(cli, houses, monkeypatch, seconds, *settings)[0].status == 0
