"""Choosing a model's own settings on one inner fold of its training set."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np

F = TypeVar("F")

_MAX_STEPS = 8
"""The most times that a line search multiplies or divides its first value."""
_MIN_RATINGS = 10
"""With fewer ratings than this in the inner fold, a blend's first member gets all the weight."""


class Attempt(NamedTuple, Generic[F]):
    """One value of a setting, with its loss on the inner fold and the fit that gave it."""

    value: float
    loss: float
    fitted: F


def line_search(
    attempt: Callable[[float, F], tuple[float, F]],
    first: Attempt[F],
    factor: float,
    min_gain: float = 0,
) -> Attempt[F]:
    """Minimise a loss over one positive setting, by stepping up or down on a log scale.

    Returns the loss and the fit of the best attempt. Its value is refined to the minimum of a
    parabola through that attempt and its two neighbours.

    Args:
        attempt: Takes a value and the best fit so far, and returns a loss and a fit.
        first: The attempt to start from.
        factor: The ratio between successive values.
        min_gain: The search stops when a step lowers the loss by no more than this.
    """
    best, step = first, 0
    losses = {0: first.loss}
    for direction in 1, -1:
        while step + direction not in losses and abs(step) < _MAX_STEPS:
            value = best.value * factor**direction
            tried = Attempt(value, *attempt(value, best.fitted))
            losses[step + direction] = tried.loss
            if not tried.loss < best.loss - min_gain:
                break
            best, step = tried, step + direction
    below, above = (max(losses.get(step + side, best.loss) - best.loss, 0) for side in (-1, 1))
    shift = (below - above) / (2 * (below + above)) if below + above > 0 else 0
    return best._replace(value=float(f"{best.value * factor**shift:.3g}"))


def learn_weights(estimates: Floats, actual: Floats) -> Floats:
    """Stacking weights that sum to 1, with James-Stein shrinkage towards the first member.

    The first member's errors are regressed on the other members' differences from it. The
    coefficients are multiplied by 1 - 1/F, where F is that regression's F statistic.
    """
    errors, departures = actual - estimates[:, 0], estimates[:, 1:] - estimates[:, :1]
    others = np.linalg.lstsq(departures, errors)[0]
    left = float(np.sum((errors - departures @ others) ** 2))
    gain = errors @ errors - left
    by_chance = len(others) * left / len(actual)
    others *= 1 - by_chance / gain if gain > by_chance and len(actual) >= _MIN_RATINGS else 0
    return np.array([1 - others.sum(), *others])
