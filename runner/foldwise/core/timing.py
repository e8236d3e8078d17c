"""Estimate how long a fit takes, by timing it on growing samples of the rows.

A timing is only ever shown to the user or compared with a limit. It must not choose an algorithm
or a setting, because results would then depend on the machine.
"""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from time import perf_counter
from typing import NamedTuple, TypeVar

from foldwise.core.arrays import Rows
from foldwise.core.lazy import np

T = TypeVar("T")
Fit = Callable[[Rows, Rows], Callable[[], object] | None]
"""Fits on the first set of rows, and predicts the second. It may return the further work that a
fold does with that fit, at its full size."""

# These trade the estimate's accuracy against the time spent on it. They are judgements, checked
# with benchmarks/estimates.py.
_GROWTH = 4
"""Each sample has this many times the rows of the one before."""
_SMALLEST_SAMPLE = 200
_LEAST_SECONDS = 0.25
"""A shorter timing says little about growth, so a larger sample always follows it."""
_LEAST_FOLD_SECONDS = 0.02
"""A fold's further work is not extrapolated from a shorter timing, which is mostly noise."""
_SHARE_OF_ROWS, _AFFORDABLE_ROWS = 0.125, 1000
"""Otherwise a sample has at most this share of the rows that all the run's fits see together, or
this many rows if that is more."""
_SHARE_OF_TIME = 0.02
"""Sampling can stop once a sample has taken this share of the estimated total."""
_ENOUGH_SECONDS = 2
"""It can also stop once two samples have each taken this long."""
_STEEPEST_POWER = 2
"""Time is extrapolated as at most this power of the rows. Steeper growth seldom lasts: it comes
from levels, users or items that are still appearing in the sample."""


class _Timing(NamedTuple):
    rows: int
    seconds: float
    fold_work: Callable[[], object] | None = None


def seconds_of_fits(
    fit: Fit, rows: Rows, fits: float, limit: float = 0, folds: int = 0
) -> float | None:
    """Estimate the seconds that `fits` fits take on one core, or None if no sample can be fitted.

    Args:
        fit: The work to time.
        rows: The rows to sample from. Each fit of the run is taken to train on four fifths of them.
        fits: How many fits the run makes.
        limit: If given, stop as soon as the total is clearly below so many seconds. The estimate
            is then rough, but cheap.
        folds: How many of the fits are followed by the work that `fit` returns.
    """
    train_size = max(4 * len(rows) // 5, 1)
    most_rows, sizes = max(_SHARE_OF_ROWS * fits * train_size, _AFFORDABLE_ROWS), [train_size]
    while sizes[0] >= _GROWTH * _SMALLEST_SAMPLE:
        sizes.insert(0, sizes[0] // _GROWTH)
    random, total = np.random.default_rng(0), None
    previous = timing = None
    for size in sizes:
        if (sampled := _time_sample(fit, rows, size, random)) is None:
            continue
        previous, timing = timing, sampled
        total = fits * _extrapolate(previous, timing, train_size)
        if fits * timing.seconds * (train_size / size) ** _STEEPEST_POWER < limit:
            break
        if timing.seconds >= _LEAST_SECONDS and (
            _GROWTH * size > most_rows or _shows_trend(previous, timing, total)
        ):
            break
    if timing is None or total is None:
        return None
    return total + folds * _seconds_of_fold_work(previous, timing, train_size) if folds else total


def _seconds_of_fold_work(smaller: _Timing | None, larger: _Timing, rows: int) -> float:
    """Estimate the work that follows a fit to `rows` rows, from that which follows two samples'.

    That work is timed at its full size, because it is capped at a number of rows or users and so
    cannot be extrapolated. It still grows with the fitted model.
    """
    timed = _time_fold_work(larger)
    if smaller is None or larger.rows == rows or timed.seconds < _LEAST_FOLD_SECONDS:
        return timed.seconds
    return _extrapolate(_time_fold_work(smaller), timed, rows)


def _time_fold_work(sample: _Timing) -> _Timing:
    seconds = 0.0
    for _ in range(2):
        with suppress(Exception):  # As for a fit, the run itself reports any real fault.
            _, seconds, loaded_code = _timed(sample.fold_work or (lambda: None))
            if loaded_code:
                continue
        break
    return _Timing(sample.rows, max(seconds, sys.float_info.epsilon))


def _shows_trend(smaller: _Timing | None, larger: _Timing, total: float) -> bool:
    """Whether two timings are enough to extrapolate from, for a run of about `total` seconds."""
    # Until the time clearly grows with the rows, it is mostly fixed overhead.
    if smaller is None or larger.seconds < 2 * smaller.seconds:
        return False
    return larger.seconds >= _SHARE_OF_TIME * total or smaller.seconds >= _ENOUGH_SECONDS


def _extrapolate(smaller: _Timing | None, larger: _Timing, rows: int) -> float:
    """Extend two timings to `rows`, by a straight line or a power law, whichever gives more."""
    if smaller is None:
        return larger.seconds * rows / larger.rows
    growth = max(larger.seconds / smaller.seconds, 1)
    power = min(math.log(growth, larger.rows / smaller.rows), _STEEPEST_POWER)
    per_row = (larger.seconds - smaller.seconds) / (larger.rows - smaller.rows)
    line = larger.seconds + per_row * (rows - larger.rows)
    return max(line, larger.seconds * math.pow(rows / larger.rows, power))


def _time_sample(fit: Fit, rows: Rows, size: int, random: np.random.Generator) -> _Timing | None:
    """Time a fit on `size` random rows. One that had to import or compile is timed again."""
    for _ in range(2):
        # Fresh rows each time, so that nothing cached by the last fit is reused.
        drawn = random.choice(rows, min(size + size // 4 + 1, len(rows)), replace=False)
        try:
            train, test = np.sort(drawn[:size]), np.sort(drawn[size:])
            fold_work, seconds, loaded_code = _timed(partial(fit, train, test))
        except Exception:
            # A sample may lack a class or a group. Any real fault is reported by the run itself.
            return None
        if not loaded_code:
            break
    return _Timing(size, seconds, fold_work)


def _timed(work: Callable[[], T]) -> tuple[T, float, bool]:
    """Return a call's result and seconds, and whether it imported a module or compiled a kernel."""
    modules = len(sys.modules)
    compilations: list[float] = []
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        if "numba" in sys.modules:
            from numba.core.event import install_timer

            stack.enter_context(install_timer("numba:compiler_lock", compilations.append))
        started = perf_counter()
        result = work()
        seconds = perf_counter() - started
    return result, seconds, bool(compilations) or len(sys.modules) > modules
