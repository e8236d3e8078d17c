"""Extrapolating a fit's time from samples, checked on a simulated clock."""

import sys
import types

import numpy as np
import pytest

from foldwise.core import timing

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
