"""Pruning or splitting a branch-and-bound node with the perspective bound.

One such bound costs as much as a thousand of the kernel's nodes. But the kernel's bound is the
RSS with every free term included at no penalty, while this one charges for each term. That is
what lets the search reach hundreds of features.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import linalg, np
from foldwise.tabular.selection.gram.elimination import (
    ALIASED,
    TARGET,
    cholesky_inverse,
    cholesky_solve,
    independent_terms,
)
from foldwise.tabular.selection.gram.kernels import FIXED, FREE, OUT
from foldwise.tabular.selection.gram.kernels.incumbents import Incumbents, Objective, offer
from foldwise.tabular.selection.gram.perspective import Bound, Dual, Relaxation, even_share
from foldwise.tabular.selection.gram.scorer import GramScorer
from foldwise.tabular.selection.space import Subset, subset_of

_MANY_FEATURES, _LEAST_SHARE = 70, 0.2
"""The perspective bound is used with at least this many free features, or at least this
`even_share`. Below both, the kernel alone is faster."""
_MOST_INFLATION, _LEAST_RSS = 1e10, 1e-7
"""The largest variance inflation factor, and the smallest unexplained share of the target, at
which the bound is still larger than its rounding error."""
_MOST_STEPS = 60
"""The most Newton steps at one node."""
_SIGNIFICANT_SHARE = 0.3
"""The fraction of the gap, or of the free features, that counts as significant when choosing
whether to keep tightening and how to split. It affects only speed."""
_NODE_SECONDS = 3e-4
"""The estimated fixed cost of one node, which is counted as work."""
_ROUNDING = 1e-12
"""To prune, a bound must exceed the threshold by this share of the target's sum of squares."""


class Node(NamedTuple):
    """An open node of the search tree: a set of subsets that has not been searched yet."""

    state: Integers
    """OUT, FIXED or FREE for each feature."""
    ranks: Integers
    """The smallest and largest number of independent terms in its subsets."""
    start: Floats
    """The parent's dual point, as a warm start: rows of u, D and the price by term. Zeros at the
    root."""


@dataclass(frozen=True)
class Splitter:
    """Bounds the nodes of one search, and splits those that it cannot prune."""

    grams: GramScorer
    objective: Objective
    gram: Floats
    """The Gram matrix with each feature's terms made orthonormal, which allows a larger D."""
    owners: Integers
    """Each term's feature."""

    @classmethod
    def of(cls, grams: GramScorer, objective: Objective) -> Splitter:
        gram, owners = grams.train[0].copy(), np.zeros(len(grams.train[0]) - 1, np.intp)
        for feature, rows in enumerate(grams.terms):
            owners[rows], own = feature, gram[np.ix_(rows, rows)]
            if len(rows) > 1 and np.linalg.eigvalsh(own)[0] > ALIASED**0.5:
                whitening = np.linalg.inv(np.linalg.cholesky(own))
                gram[rows] = whitening @ gram[rows]
                gram[:, rows] = gram[:, rows] @ whitening.T
        return cls(grams, objective, gram, owners)

    def helps(self, state: Integers) -> bool:
        """Whether the perspective bound is accurate, and likely to save time, below the node
        `state`."""
        gram = self._given_fixed(state)[1]
        kept, factor = independent_terms(gram)
        inverse, products = cholesky_inverse(factor), gram[TARGET, :-1][kept]
        least_rss = gram[TARGET, TARGET] - products @ cholesky_solve(factor, products)
        is_perfect = least_rss <= _LEAST_RSS * self.gram[TARGET, TARGET]
        if is_perfect or inverse.diagonal().max(initial=0) > _MOST_INFLATION:
            return False
        return (state == FREE).sum() >= _MANY_FEATURES or even_share(inverse) >= _LEAST_SHARE

    def children(self, node: Node, best: Incumbents) -> tuple[list[Node], float]:
        """Bound `node`, and return its children that may still beat `best`, and the estimated
        seconds.

        The most promising child comes last. The rounded relaxed solution is also offered to
        `best`.
        """
        rows, gram, fixed_rank = self._given_fixed(node.state)
        if not len(rows):
            state = np.where(node.state == FREE, OUT, node.state)
            return [node._replace(state=state)], _NODE_SECONDS
        if not (independent := independent_terms(gram)[0]).all():
            aliased = self.owners[rows[independent.argmin()]]
            return self._branches(node, aliased, True), _NODE_SECONDS
        features, owners = np.unique(self.owners[rows], return_inverse=True)
        if (relaxation := self._relaxation(node, gram, owners, fixed_rank, best)) is None:
            return [], _NODE_SECONDS
        u, diagonal, prices = node.start[:, rows]
        inherited = relaxation.bound(Dual(u, diagonal, prices[0]))
        if (first := inherited or relaxation.bound(relaxation.start())) is None:
            # The terms are too nearly collinear for a bound, so branch without one.
            return self._branches(node, features[-1], True), _NODE_SECONDS
        bound, steps = _tighten(first)
        seconds = _NODE_SECONDS + (steps + 1) * (2e-4 + 2.5e-8 * len(rows) ** 2)
        if bound is None:
            return [], seconds
        offer(self._rounded(node, features, bound), self.grams, self.objective, best)
        state, start = node.state.copy(), np.zeros_like(node.start)
        inside, outside = bound.forced_margins()
        state[features[inside >= 0]], state[features[outside >= 0]] = OUT, FIXED
        start[0, rows], start[1, rows], start[2] = bound.dual
        narrowed = Node(state, bound.relaxation.ranks[[0, -1]] + fixed_rank, start)
        return self._split(narrowed, features, bound), seconds

    def _relaxation(
        self, node: Node, gram: Floats, owners: Integers, fixed_rank: int, best: Incumbents
    ) -> Relaxation | None:
        """The relaxation over a node's free terms, or None if no rank is feasible."""
        least, most = node.ranks - fixed_rank
        widest = np.sort(np.bincount(owners))[::-1][: self._room(node.state)]
        ranks = np.arange(max(least, 0), min(most, widest.sum()) + 1)
        if not len(ranks):
            return None
        thresholds = best.thresholds[self.objective.sizes + fixed_rank :][: len(owners) + 1]
        price = -np.gradient(thresholds)[ranks[len(ranks) // 2]]
        rounding = _ROUNDING * self.gram[TARGET, TARGET]
        return Relaxation(gram, owners, ranks, thresholds[ranks] + rounding, price)

    def _rounded(self, node: Node, features: Integers, bound: Bound) -> Subset:
        """Round the relaxed fit to a subset."""
        shares = bound.shares
        count = min(self._room(node.state), int((shares > 0.5).sum()))
        added = features[np.argsort(-shares, kind="stable")[:count]]
        return tuple(sorted([*subset_of(node.state == FIXED), *added]))

    def _room(self, state: Integers) -> int:
        """How many more features the size limit allows."""
        return self.objective.sizes - 1 - int((state == FIXED).sum())

    def _given_fixed(self, state: Integers) -> tuple[Integers, Floats, int]:
        """Residualise the free terms on the fixed ones.

        Returns the rows of the free terms that are not aliased, their Gram matrix, and the rank
        of the fixed terms.
        """
        fixed, free = (self.grams.rows(subset_of(state == kind)) for kind in (FIXED, FREE))
        both = np.append(fixed, TARGET)
        kept, factor = independent_terms(self.gram[both][:, both])
        both = np.append(free, TARGET)
        gram = self.gram[both][:, both]
        if kept.any():
            explained = linalg.lapack.dtrtrs(factor, self.gram[fixed[kept]][:, both], trans=1)[0]
            gram -= explained.T @ explained
        adds = np.append(gram.diagonal()[:-1] > ALIASED, True)
        return free[adds[:-1]], gram[adds][:, adds], int(kept.sum())

    def _split(self, node: Node, features: Integers, bound: Bound) -> list[Node]:
        """Branch on the range of ranks or on one feature, whichever should tighten the bound
        more."""
        thresholds, (least, most) = bound.relaxation.thresholds, node.ranks
        # A single price is exact only if the thresholds are linear in the rank. `sag` is how far
        # they fall below that line, and it shrinks with the range of ranks.
        sag = (np.linspace(thresholds[0], thresholds[-1], len(thresholds)) - thresholds).max()
        if sag > _SIGNIFICANT_SHARE * bound.gap and least < most:
            middle = (least + most) // 2
            halves = np.array([[least, middle], [middle + 1, most]])
            return [part for ranks in halves for part in self._allowed(node._replace(ranks=ranks))]
        is_free, shares = node.state[features] == FREE, bound.shares
        # If the bound has just decided many features, bound the node again before branching.
        if 1 - is_free.mean() > _SIGNIFICANT_SHARE:
            return self._allowed(node)
        most_fractional = np.where(is_free, shares**2 * (1 - shares), -1).argmax()
        return self._branches(node, features[most_fractional], shares[most_fractional] > 0.5)

    def _branches(self, node: Node, feature: int, is_likely: bool) -> list[Node]:
        """The children with `feature` out and in. The likelier one is last, to be searched
        first."""
        children = []
        for kind in (OUT, FIXED) if is_likely else (FIXED, OUT):
            state = node.state.copy()
            state[feature] = kind
            children += self._allowed(node._replace(state=state))
        return children

    def _allowed(self, node: Node) -> list[Node]:
        """Propagate the hierarchy through `node`. Return no node if it is infeasible or too
        large."""
        state, (wholes, parts) = node.state.copy(), self.objective.needs.T
        needed, barred = parts[state[wholes] == FIXED], wholes[state[parts] == OUT]
        if (state[needed] == OUT).any():
            return []
        state[needed], state[barred] = FIXED, OUT
        return [node._replace(state=state)] if self._room(state) >= 0 else []


def _tighten(bound: Bound) -> tuple[Bound | None, int]:
    """Tighten `bound` by Newton's method, dropping the ranks that it rules out.

    Returns the bound, or None if every rank is ruled out, and the number of steps taken.
    """
    decrement = np.inf
    for steps in range(_MOST_STEPS + 1):
        still_open = np.flatnonzero(bound.margins < 0)
        if not len(still_open):
            return None, steps
        kept = slice(still_open[0], still_open[-1] + 1)
        ranks, thresholds = bound.relaxation.ranks[kept], bound.relaxation.thresholds[kept]
        if len(ranks) < len(bound.margins):
            narrower = replace(bound.relaxation, ranks=ranks, thresholds=thresholds)
            bound = replace(bound, relaxation=narrower)
        # If only the empty or the full subset is left, the price has no finite optimum.
        is_settled = ranks[-1] == 0 or ranks[0] == len(bound.slopes)
        is_hopeless = decrement < _SIGNIFICANT_SHARE * bound.gap
        if is_settled or is_hopeless or steps == _MOST_STEPS:
            break
        bound, decrement = bound.tightened()
    return bound, steps
