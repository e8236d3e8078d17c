"""Choose the members of `model=auto` from its effort and the shape of the data.

The members and their settings were chosen on the tuning half of benchmarks/table_suite.py.
"""

from __future__ import annotations

from typing import NamedTuple

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.tabular.learners.additive import SAMPLE, Additive
from foldwise.tabular.learners.base import Problem
from foldwise.tabular.learners.boosting import Boosting
from foldwise.tabular.learners.kernel import KernelRidge
from foldwise.tabular.learners.stopping import Schedule
from foldwise.tabular.learners.symmetric import SymmetricBoosting

FOLDS = {"quick": 2, "standard": 5, "thorough": 10}
"""By effort, how many inner folds each member is fitted on."""
_SCHEDULES = {
    "quick": Schedule(750, 0.16),
    "standard": Schedule(3000, 0.07, least_gain=2e-4),
    "thorough": Schedule(5000, 0.05, least_gain=2e-4),
}
_LANDMARKS = {"quick": 300, "standard": 900, "thorough": 2000}
"""By effort, how many rows a kernel member uses as centres."""


class Start(NamedTuple):
    """Which problem a member is given. All start from the effects of many levels."""

    on_log_scale: bool = False
    """Whether it fits the logarithm of a skewed target."""
    from_curves: bool = False
    """Whether it adds to the whole additive model, and so has only interactions to learn."""


class Candidate(NamedTuple):
    name: str
    method: Boosting | SymmetricBoosting | KernelRidge
    start: Start = Start()


def additive_members(effort: str) -> tuple[Additive, Additive]:
    """The settings of the curves, and of the linear member."""
    knots, rows = (6, 10_000) if effort == "quick" else (10, SAMPLE)
    return Additive(knots, rows, reach=0, tails=0.005, random_slopes=True), Additive(0, rows)


def tree_members(problem: Problem, effort: str) -> list[Candidate]:
    rows, schedule = len(problem.response), _SCHEDULES[effort]
    # Many rows bear a higher rate, and without one the time would grow faster than they do.
    haste = min(max(rows / SAMPLE, 1), 40) ** 0.25
    most_rounds, rate = round(schedule.most_rounds / haste**2), schedule.learning_rate * haste
    schedule = schedule._replace(most_rounds=most_rounds, learning_rate=rate)
    leaves = round(24 * min(max(rows / 20_000, 1), 8))
    large = Boosting(schedule, leaves, least_rows=2, l2=8, row_share=0.9, column_share=0.6)
    symmetric = SymmetricBoosting(schedule, depth=5 if rows < 2000 else 6)
    members = [
        Candidate("symmetric trees", symmetric),
        Candidate("large trees", large, Start(on_log_scale=True)),
        Candidate("curves and symmetric trees", symmetric, Start(True, from_curves=True)),
    ]
    return members[1:2] if effort == "quick" else members


def kernel_members(problem: Problem, gains: Floats, effort: str) -> list[Candidate]:
    """List the kernel members, which weight the terms by the trees' `gains`, if there are any."""
    is_usable = np.array([not term.levels for term in problem.terms], float)
    if not is_usable.any():
        return []
    relevance = gains * is_usable if gains @ is_usable else is_usable
    kernel = KernelRidge(relevance / relevance.max(), _LANDMARKS[effort], reach=0.7, sharpness=0.5)
    whitened = kernel._replace(reach=2.5, sharpness=0.15, whitens=True)
    return [Candidate("kernel", kernel), Candidate("whitened kernel", whitened)]
