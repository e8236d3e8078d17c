"""Enumerating all subsets, split into subtrees that run in parallel and merge in a fixed order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import combinations
from typing import NamedTuple

from foldwise.core.arrays import Arrays
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.tabular.selection.costs import as_float
from foldwise.tabular.selection.criteria import ScoreFormula
from foldwise.tabular.selection.distribution import ScoreBins, combine, keep_best, summarise
from foldwise.tabular.selection.gram.kernels import LANE_FEATURES, LANES, TAIL
from foldwise.tabular.selection.gram.scorer import GramScorer
from foldwise.tabular.selection.problem import Scorer
from foldwise.tabular.selection.space import SearchSpace, Subset, subset_count, subset_of

_SUBTREE_SECONDS = 0.25
"""The estimated time of one subtree, which is the unit of parallel work and of checkpoints."""
_KERNEL_TERMS = 600
"""The most terms for the compiled kernel. More would need hundreds of megabytes of matrices."""
_KERNEL_WIDTH = 64
"""The most terms in a feature that the kernel adds itself. A wider feature is added by matrix
products before the kernel starts."""


class Subtree(NamedTuple):
    """The subsets made of `prefix` plus any of the features from `position` on in the tree's
    order."""

    prefix: Subset
    position: int


@dataclass(frozen=True)
class SubsetTree:
    """A binary tree that includes or excludes each free feature in turn, with its estimated
    costs."""

    space: SearchSpace
    order: Subset
    """The free features, in the order in which the tree decides them."""
    folds: int
    settled: int = 0
    """How many leading features are decided before a subtree goes to the kernel. They are the
    parts of other features, the wide features, and those whose order can change a score."""
    subset_seconds: float | None = None
    """The estimated seconds per subset, or None if the compiled kernel scores them."""

    @classmethod
    def of(cls, space: SearchSpace, folds: int, scorer: Scorer | None = None) -> SubsetTree:
        """Order the features of `space` to suit `scorer`, which uses `folds` inner folds.

        Without a scorer, the tree is only good for estimating the time.
        """
        parts = space.free_parts
        others = [feature for feature in space.free if feature not in parts]
        if scorer is not None and scorer.subset_seconds is not None:
            return cls(space, (*parts, *others), folds, len(parts), scorer.subset_seconds)
        ordered: set[int] = set()
        if isinstance(scorer, GramScorer):
            ordered = set(subset_of(scorer.order_dependent()))
            space = replace(space, widths=tuple(map(len, scorer.terms)))
        if sum(width for width in space.widths if width <= _KERNEL_WIDTH) > _KERNEL_TERMS:
            return cls(space, (*parts, *others), folds, len(parts), 4e-5 * folds)
        # The last feature is added in half of all subsets, so the cheap, narrow ones go last.
        loose = sorted(set(others) - ordered, key=lambda f: (-space.widths[f], f))
        first, last = sorted(ordered & set(others)), max(ordered - set(others), default=0)
        order = (*parts, *first, *loose)
        wide = [k for k, f in enumerate(order, start=1) if space.widths[f] > _KERNEL_WIDTH]
        settled = len(parts) + sum(feature < last for feature in first)
        return cls(space, order, folds, max([settled, *wide]))

    def undecided(self, subtree: Subtree) -> Subset:
        """The remaining features that the hierarchy allows, given the parts in the subtree's
        prefix."""
        inside = {*self.space.always, *subtree.prefix}
        return tuple(f for f in self.order[subtree.position :] if self.space.parts[f] <= inside)

    def unrolled(self, rest: Subset, max_added: int) -> bool:
        """Whether the kernel can give each SIMD lane its own subset, instead of its own fold."""
        narrow = all(self.space.widths[feature] <= 1 for feature in rest[-TAIL:])
        return narrow and max_added >= len(rest) >= LANE_FEATURES + TAIL

    def seconds(self, rest: Subset, max_added: int) -> float:
        """Estimate the time on one core to score the subsets of up to `max_added` features of
        `rest`.

        The rates were measured on a 2.4 GHz processor with AVX2.
        """
        left = len(rest)
        count = as_float(subset_count(left, max_added))
        if self.subset_seconds is not None:
            return count * self.subset_seconds
        if self.unrolled(rest, max_added):
            # An in-sample criterion has only one fold, but pays for a logarithm per subset.
            return count * 1e-9 * (20 if self.folds == 1 else 3 + 4 * self.folds)
        last = self.order[self.settled :][-max(left // (max_added + 1), 3) :]
        width = sum(max(self.space.widths[feature], 1) for feature in last) / max(len(last), 1)
        entries = as_float(subset_count(left, max_added + 1)) * width**3
        return 70e-9 * count + 14e-9 * entries * -(-self.folds // LANES)

    def total_seconds(self) -> float:
        """Estimate the time of the whole tree on one core, including each subtree's set-up."""
        space, terms = self.space, sum(self.space.widths)
        if space.branches is None:
            return np.inf
        prefixes = subset_count(self.settled - len(space.free_parts), space.max_free)
        each = 2e-3 + 1e-7 * len(self.order) ** 2 + 5e-11 * self.folds * terms**3
        allowed = as_float(space.count) / as_float(subset_count(len(self.order), space.max_free))
        scoring = allowed * self.seconds(self.order, space.max_free)
        return scoring + as_float(prefixes * len(space.branches)) * each

    def subtrees(self) -> Iterator[Subtree]:
        """Split the tree into short subtrees. The split is the same on every machine."""
        pending = [Subtree((), 0)]
        while pending:
            prefix, position = subtree = pending.pop()
            max_added = self.space.max_free - len(prefix)
            if not max_added or position == len(self.order):
                yield Subtree(prefix, len(self.order))
            elif (
                position >= self.settled
                and self.seconds(self.undecided(subtree), max_added) <= _SUBTREE_SECONDS
            ):
                yield subtree
            else:
                if self.space.allows((*self.space.always, *prefix, self.order[position])):
                    pending.append(Subtree((*prefix, self.order[position]), position + 1))
                pending.append(Subtree(prefix, position + 1))


@dataclass(frozen=True)
class SubsetEnumerator:
    """Scores the subtrees of one tree. It is sent whole to each worker."""

    tree: SubsetTree
    scorer: Scorer
    formula: ScoreFormula
    bins: ScoreBins
    keep: int
    """How many of the best subsets to keep."""

    def run(self, context: Context) -> Arrays:
        """Score every subset, and return the summary that `distribution` describes."""
        parts = context.map("subsets", SubsetEnumerator.score, self, list(self.tree.subtrees()))
        return reduce(partial(combine, keep=self.keep), parts)

    def score(self, subtree: Subtree) -> Arrays:
        """Score the subsets of one subtree, and return their summary."""
        space = self.tree.space
        base, rest = sorted(space.always + subtree.prefix), self.tree.undecided(subtree)
        max_added = min(space.max_size - len(base), len(rest))
        if isinstance(self.scorer, GramScorer) and self.tree.subset_seconds is None:
            from foldwise.tabular.selection.gram.subtrees import subtree_distribution

            unrolled = self.tree.unrolled(rest, max_added)
            problem = self.scorer, self.formula, self.bins, space.max_size, self.keep
            return keep_best(subtree_distribution(*problem, base, rest, unrolled), self.keep)
        extras = (extra for size in range(max_added + 1) for extra in combinations(rest, size))
        subsets = [tuple(sorted([*base, *extra])) for extra in extras]
        members = np.zeros((len(subsets), len(space.widths)), bool)
        for flags, subset in zip(members, subsets, strict=True):
            flags[list(subset)] = True
        scores = self.formula.scores(*self.scorer.errors(subsets))
        return keep_best(summarise(members, scores, space.max_size + 1, self.bins), self.keep)
