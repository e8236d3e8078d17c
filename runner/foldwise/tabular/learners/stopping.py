"""Early stopping: train a booster per inner fold in step, until their pooled loss stalls."""

from __future__ import annotations

from collections.abc import Callable
from operator import methodcaller
from typing import NamedTuple, Protocol, TypeVar

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.core.parallel import in_threads
from foldwise.tabular.learners.base import InnerFold, Problem

_CHECK_EVERY = 10
"""How many rounds are trained between checks of the held-out loss."""


class Schedule(NamedTuple):
    """How fast a booster learns, and when it stops."""

    most_rounds: int
    learning_rate: float
    least_gain: float = 1e-3
    """The share of the loss that a round must remove to count as progress, at a rate of 1."""


class Growing(Protocol):
    def advance(self, rounds: int) -> Floats:
        """Train so many more rounds, and return the margins of the fold's test rows."""


G = TypeVar("G", bound=Growing)


def grown(
    problem: Problem, begin: Callable[[InnerFold, int], G], schedule: Schedule, jobs: int
) -> tuple[list[G], int, Floats]:
    """Return the boosters to average, how many of their rounds to use, and the held-out margins.

    If the problem needs a refit, the folds only choose the rounds of one booster on all rows.

    Args:
        problem: The training set and its inner folds.
        begin: Starts a booster, given a fold and its number.
        schedule: The boosters' learning rate, and when to stop them.
        jobs: How many boosters may train at once.
    """
    boosters = [begin(fold, number) for number, fold in enumerate(problem.folds)]
    rows, (most, rate, least_gain) = problem.tested, schedule
    best = problem.first_held_out
    best_loss = problem.loss(rows, best)
    done = best_rounds = 0
    # The patience grows with the rounds so far, and with a lower learning rate.
    while done < min(most, 1.15 * best_rounds + 2.5 / rate + 1):
        step = min(_CHECK_EVERY, most - done)
        margins = np.concatenate(list(in_threads(methodcaller("advance", step), boosters, jobs)))
        done, loss = done + step, problem.loss(rows, margins)
        least = least_gain * problem.removable(loss) * (done - best_rounds) * rate
        if loss < best_loss - least:
            best_loss, best_rounds, best = loss, done, margins
    if problem.needs_refit:
        every = np.arange(len(problem.response))
        boosters = [begin(InnerFold(every, every[-1:]), len(problem.folds))]
        if best_rounds:  # XGBoost 3.5 cannot predict with a booster that has no rounds.
            boosters[0].advance(best_rounds)
    return boosters, best_rounds, best
