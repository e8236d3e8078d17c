"""Choosing a model's own settings on one inner fold of its training set."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np

F = TypeVar("F")

_MOST_STEPS = 8
_FEWEST_RATINGS = 10
"""With fewer in the inner fold, there is no evidence against the first member of a blend."""


class Attempt(NamedTuple, Generic[F]):
    """One value of a setting, with its loss on the inner fold and the fit that gave it."""

    value: float
    loss: float
    fitted: F


def line_search(
    attempt: Callable[[float, F], tuple[float, F]],
    first: Attempt[F],
    factor: float,
    least_gain: float = 0,
) -> Attempt[F]:
    """Multiply a value by `factor` while that gains over `least_gain`, or failing that divide it.

    `attempt(value, start)` gives a loss and a fit, and may continue from the best fit so far. The
    value that is returned is the minimum of a parabola through the best attempt and its two
    neighbours, on a log scale; the loss and the fit are the best attempt's.
    """
    best, step = first, 0
    losses = {0: first.loss}
    for direction in 1, -1:
        while step + direction not in losses and abs(step) < _MOST_STEPS:
            value = best.value * factor**direction
            tried = Attempt(value, *attempt(value, best.fitted))
            losses[step + direction] = tried.loss
            if not tried.loss < best.loss - least_gain:
                break
            best, step = tried, step + direction
    below, above = (max(losses.get(step + side, best.loss) - best.loss, 0) for side in (-1, 1))
    shift = (below - above) / (2 * (below + above)) if below + above > 0 else 0
    return best._replace(value=float(f"{best.value * factor**shift:.3g}"))


def learn_weights(estimates: Floats, actual: Floats) -> Floats:
    """Weights that sum to 1, shrunk towards the first member as far as chance explains the gain.

    The first member's errors are regressed on the others' departures from it. The coefficients are
    multiplied by 1 - 1/F (James and Stein), where F is the regression's statistic.
    """
    errors, departures = actual - estimates[:, 0], estimates[:, 1:] - estimates[:, :1]
    others = np.linalg.lstsq(departures, errors)[0]
    left = float(np.sum((errors - departures @ others) ** 2))
    gain = errors @ errors - left
    by_chance = len(others) * left / len(actual)
    others *= 1 - by_chance / gain if gain > by_chance and len(actual) >= _FEWEST_RATINGS else 0
    return np.array([1 - others.sum(), *others])
