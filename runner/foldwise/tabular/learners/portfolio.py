"""Choose the members of `model=auto` from its effort and the shape of the data.

The settings here were chosen on six public tables, none of which the benchmark scores (see
docs/automatic.md).
"""

from __future__ import annotations

from typing import NamedTuple

from foldwise.core.arrays import Floats
from foldwise.tabular.learners.additive import Additive
from foldwise.tabular.learners.base import Problem
from foldwise.tabular.learners.boosting import Boosting
from foldwise.tabular.learners.kernel import KernelRidge
from foldwise.tabular.learners.symmetric import SymmetricBoosting

FOLDS = {"quick": 2, "standard": 5, "thorough": 8}
"""By effort, how many inner folds each member is fitted on."""
_LEARNING_RATES = {"quick": 0.16, "standard": 0.07, "thorough": 0.05}
"""By effort, the boosters' learning rate. A lower rate takes more rounds."""
_LANDMARKS = {"quick": 300, "standard": 900, "thorough": 2000}
"""By effort, how many rows a kernel member uses as centres."""
_MOST_COEFFICIENTS = 1500
"""The size limit of the additive and linear members, whose time is cubic in it."""


class Candidate(NamedTuple):
    name: str
    method: Additive | Boosting | SymmetricBoosting | KernelRidge
    on_log_scale: bool = False


def first_members(problem: Problem, effort: str, is_skewed: bool) -> list[Candidate]:
    """List the members that need no other's results, slowest first to balance the cores."""
    rows, rate = len(problem.response), _LEARNING_RATES[effort]
    rounds, scale = round(120 / rate), min(max(rows / 20_000, 1), 8)
    large = Boosting(rounds, rate, round(24 * scale), None, 2, 8, 0.9, 0.6)
    small = Boosting(rounds, rate * 1.5, round(8 * scale), None, 4, 5, 0.8, 0.7, levels_per_split=8)
    symmetric = SymmetricBoosting(rounds, rate, depth=5 if rows < 2000 else 6)
    members = [Candidate("large trees", large, is_skewed)]
    if effort != "quick":
        members += [Candidate("symmetric trees", symmetric), Candidate("small trees", small)]
    if effort == "thorough":
        coarse = Boosting(rounds, rate, round(48 * scale), None, 8, 10, 0.7, 0.3, 32, 16)
        members.append(Candidate("coarse trees", coarse))
        members.append(Candidate("shallow symmetric trees", symmetric._replace(depth=4), is_skewed))
    numbers = sum(not term.indicator for term in problem.terms)
    room = _MOST_COEFFICIENTS // problem.family.outputs - len(problem.terms)
    sample = 10_000 if effort == "quick" else 40_000
    if (knots := min(room // max(numbers, 1) + 2, 6 if effort == "quick" else 10)) > 2:
        members.append(Candidate("curves", Additive(knots, sample, reach=0), is_skewed))
        if is_skewed and effort != "quick":
            members.append(Candidate("curves", Additive(knots, sample)))
    if room > 0:
        members.append(Candidate("linear", Additive(0, sample)))
    return members


def later_members(relevance: Floats, effort: str, is_skewed: bool) -> list[Candidate]:
    """List the kernel members, which weight the terms by the trees' `relevance`."""
    if not relevance.any():
        return []
    kernel = KernelRidge(relevance / relevance.max(), _LANDMARKS[effort])
    members = [Candidate("kernel", kernel, is_skewed)]
    if effort != "quick":
        members.append(Candidate("narrow kernel", kernel._replace(reach=0.7, sharpness=0.5)))
    return members
