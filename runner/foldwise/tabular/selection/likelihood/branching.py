"""Branch and bound on the deviance.

Dropping a feature never lowers the deviance, so a node's converged fit is a lower bound for all
the subsets below it. Wald statistics only order the features, and never prune.
"""

from __future__ import annotations

import time
from functools import partial
from typing import NamedTuple

from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.parallel import in_threads
from foldwise.tabular.selection.greedy_search import greedy_search
from foldwise.tabular.selection.likelihood.scorer import DevianceScorer
from foldwise.tabular.selection.problem import Outcome, SubsetProblem
from foldwise.tabular.selection.space import Subset

_ROUND, _BATCH = 256, 64
"""How many nodes are fitted between updates of the best scores, and how many go to one thread.
Both are fixed so that the search does not depend on the number of cores."""


class _Branch(NamedTuple):
    """The subsets that contain all of `fixed` and any of `loose`."""

    fixed: Subset
    loose: Subset

    @property
    def largest(self) -> Subset:
        return tuple(sorted(self.fixed + self.loose))


class _Node(NamedTuple):
    """A branch, with the fit of its largest subset."""

    branch: _Branch
    deviance: float
    coefficients: Floats


def bound_deviance(
    problem: SubsetProblem, every_size: bool, time_limit: float, context: Context
) -> Outcome:
    """Find the best subset of `problem` and, with `every_size`, the best of each size.

    The search stops early after `time_limit` seconds.
    """
    search, replayed = _Search(problem, every_size), context.replayed("nodes")
    greedy = greedy_search(problem, "both", 0, context)
    for subset, score in greedy.finalists().items():
        search.offer(subset, score)
    deadline, count = time.perf_counter() + time_limit, 0
    branches, stack = [_Branch(problem.space.always, problem.space.free)], list[_Node]()
    while branches:
        batches = [branches[start : start + _BATCH] for start in range(0, len(branches), _BATCH)]
        for nodes, scores in in_threads(search.fitted, batches, min(context.jobs, len(batches))):
            stack += nodes
            for node, score in zip(nodes, scores.tolist(), strict=True):
                search.offer(node.branch.largest, score)
        count, branches = count + len(branches), []
        while stack and len(branches) < _ROUND:
            branches += search.children(stack.pop())
        if branches and (count >= replayed if replayed else time.perf_counter() > deadline):
            break
    context.record("nodes", count)
    return Outcome(set(search.subsets.values()), count, not branches)


class _Search:
    """The state of one search: the best subset so far of each size, and the pruning rules."""

    def __init__(self, problem: SubsetProblem, every_size: bool) -> None:
        assert isinstance(problem.scorer, DevianceScorer)
        self._scorer, self._formula, self._every_size = problem.scorer, problem.formula, every_size
        self._space, self._most = problem.space, problem.space.max_size
        self._near = self._scorer.near(
            self._scorer.enclosing([problem.space.free, problem.space.always])
        )
        self._scores = np.full(self._most + 1, np.inf)
        self.subsets: dict[int, Subset] = {}
        """The best so far, by size."""
        self._outputs = len(self._scorer.likelihood.intercepts)
        self._widths = [self._outputs * len(columns) for columns in self._scorer.columns]
        self._least_width = (
            0 if self._scorer.has_collinear_features else min(self._widths, default=0)
        )
        self._feature_of = np.full(self._scorer.likelihood.matrix.width, len(self._widths))
        for feature, columns in enumerate(self._scorer.columns):
            self._feature_of[columns] = feature

    def offer(self, subset: Subset, score: float) -> None:
        """Keep `subset` if it is allowed and is the best so far of its size."""
        size = len(subset)
        if size > self._most or not self._space.allows(subset):
            return
        gain, margin = self._scores[size] - score, self._formula.margin(score)
        if gain > margin or (gain >= -margin and subset < self.subsets[size]):
            self._scores[size], self.subsets[size] = score, subset

    def fitted(self, branches: list[_Branch]) -> tuple[list[_Node], Floats]:
        """Fit the largest subset of each branch, and return the nodes and their scores."""
        fits, ranks = self._scorer.fits(self._near, [branch.largest for branch in branches])
        nodes = list(map(_Node, branches, fits.deviances.tolist(), fits.coefficients))
        return nodes, self._formula.scores(fits.deviances, ranks)

    def children(self, node: _Node) -> list[_Branch]:
        """Split a node, pruning as it goes. Each child drops one feature and fixes the more
        important."""
        fixed, loose = node.branch
        can_win = partial(self._can_win, node.deviance, len(fixed) + len(loose) - 1)
        if not loose or not can_win(fixed):
            return []
        loose, children = self._by_importance(node), []
        for position in range(len(loose)):
            own = fixed + loose[:position]
            if position and not can_win(own):
                break
            children.append(_Branch(own, loose[position + 1 :] if len(own) < self._most else ()))
        return children

    def _can_win(self, deviance: float, largest: int, fixed: Subset) -> bool:
        """Whether a subset with at least this `deviance` could still beat an incumbent.

        The subset contains `fixed`, and has at most `largest` features.
        """
        if len(fixed) > self._most:
            return False
        rank = self._outputs + sum(self._widths[feature] for feature in fixed)
        rank = len(self._scorer.free(fixed)) if self._scorer.has_collinear_features else rank
        formula = self._formula
        if not self._every_size:
            bound = formula.offsets[rank] + formula.slopes[rank] * deviance
            return bool(bound <= self._scores.min() + formula.margin(bound))
        added = np.arange(min(largest, self._most) - len(fixed) + 1)
        bounds = formula.scores(np.array(deviance), rank + added * self._least_width)
        return bool((bounds <= self._scores[len(fixed) + added] + formula.margin(bounds[0])).any())

    def _by_importance(self, node: _Node) -> Subset:
        """Sort the loose features by Wald statistic per coefficient, largest first."""
        free = self._scorer.free(node.branch.largest)
        hessian = self._near.hessian[free][:, free]
        hessian.flat[:: len(free) + 1] += 1e-10 * hessian[0, 0]
        walds = node.coefficients[free] ** 2 / np.linalg.inv(hessian).diagonal()
        features = self._feature_of[free % len(self._feature_of)]
        rises = np.bincount(features, walds, len(self._widths)).tolist()
        return tuple(sorted(node.branch.loose, key=lambda f: -rises[f] / max(self._widths[f], 1)))
