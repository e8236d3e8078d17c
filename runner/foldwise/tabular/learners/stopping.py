"""Growing a booster on each inner fold, in step, until their test rows no longer gain."""

from __future__ import annotations

from collections.abc import Callable
from operator import methodcaller
from typing import Protocol, TypeVar

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.core.parallel import in_threads
from foldwise.tabular.learners.base import InnerFold, Problem

_CHECK_EVERY = 10
_LEAST_GAIN = 1e-3
"""The share of the loss that a round must gain to be kept, at a learning rate of 1."""


class Growing(Protocol):
    def advance(self, rounds: int) -> Floats:
        """Add so many rounds, and give the margins of the fold's test rows."""


G = TypeVar("G", bound=Growing)


def grown(
    problem: Problem, begin: Callable[[InnerFold, int], G], most: int, rate: float, jobs: int
) -> tuple[list[G], int, Floats]:
    """The boosters to average, how many of their rounds to use, and the held-out margins.

    Where the problem needs a refit, the folds only choose the rounds of one booster on all rows.
    """
    boosters = [begin(fold, number) for number, fold in enumerate(problem.folds)]
    rows, family = problem.tested, problem.family
    best = np.tile(problem.start, (len(rows), 1))
    deviances = family.deviances(problem.y[:, rows], family.means(best.T)).sum(axis=0)
    best_loss = problem.loss(rows, best)
    perfect_loss = best_loss - deviances @ problem.weights[rows] / 2
    done = best_rounds = 0
    # A slower rate, or a longer way so far, earns more patience.
    while done < min(most, 1.15 * best_rounds + 2.5 / rate + 1):
        step = min(_CHECK_EVERY, most - done)
        margins = np.concatenate(list(in_threads(methodcaller("advance", step), boosters, jobs)))
        done, loss = done + step, problem.loss(rows, margins)
        least = _LEAST_GAIN * (loss - perfect_loss) * (done - best_rounds) * rate
        if loss < best_loss - least:
            best_loss, best_rounds, best = loss, done, margins
    if problem.needs_refit:
        every = np.arange(len(problem.response))
        boosters = [begin(InnerFold(every, every[-1:]), 0)]
        boosters[0].advance(best_rounds)
    return boosters, best_rounds, best
