"""Boosted symmetric (oblivious) trees, which overfit a small table less than ordinary trees."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.tabular.design.encoded import EncodedRows, select_rows
from foldwise.tabular.design.matrices import row_blocks
from foldwise.tabular.learners.base import GAUSSIAN, InnerFold, Learner, LearnerResult, Problem
from foldwise.tabular.learners.bins import Bins
from foldwise.tabular.learners.stopping import Schedule, grown

_ROW_SHARE = 0.8
"""The share of the rows that each tree's splits are chosen on."""
_MOST_ROWS = 100_000
"""With more rows than this, each tree's splits are chosen on a sample. Its leaves use them all."""
_PRIOR_ROWS = 5
"""A level's target mean is shrunk toward the overall mean by this many rows' weight."""
_GAP = 0
"""The bin of a missing value. The other bins count from 1."""


class SymmetricBoosting(NamedTuple):
    schedule: Schedule
    depth: int = 6
    l2: float = 3
    bins: int = 127

    def learn(self, problem: Problem, jobs: int = 1) -> LearnerResult:
        begin = partial(_Booster, self, problem)
        boosters, rounds, held_out = grown(problem, begin, self.schedule, jobs)
        bins = boosters[0].bins
        learner = SymmetricTrees(
            problem.start,
            bins.terms,
            bins.levels,
            bins.gap_terms,
            np.array([booster.bins.edges for booster in boosters]),
            np.array([booster.level_bins for booster in boosters]),
            np.array([booster.splits[:rounds] for booster in boosters]),
            np.array([booster.values[:rounds] for booster in boosters]),
        )
        return LearnerResult(learner, held_out)


class _Booster:
    def __init__(
        self, settings: SymmetricBoosting, problem: Problem, fold: InnerFold, number: int
    ) -> None:
        self._settings, self._family = settings, problem.family
        self._random = np.random.default_rng([problem.seed, number])
        self._y, self._weights = problem.y[:, fold.train], problem.weights[fold.train]
        offset = (number + 0.5) / len(problem.folds) % 1
        self.bins = Bins.of(problem.encoded, problem.terms, settings.bins, offset)
        codes = self.bins.apply(problem.encoded)
        self.level_bins, own_bins = self._level_bins(codes[fold.train])
        self._test = _binned(codes[fold.test], self.bins.levels, self.level_bins)
        self._train = _binned(codes[fold.train], self.bins.levels, self.level_bins)
        self._train[len(self._train) - len(own_bins) :] = own_bins
        self._sizes = np.maximum(self._train.max(axis=1), 1).astype(np.intp) + 1
        first = problem.first_margins(number)
        self._margins, self._test_margins = (first[rows].T.copy() for rows in fold)
        self._row = float(self._family.information(problem.start[:, None]).diagonal().mean())
        self.splits = np.zeros((settings.schedule.most_rounds, settings.depth, 2), np.int32)
        self.values = np.zeros((settings.schedule.most_rounds, len(self._y), 1 << settings.depth))
        self._done = 0

    def advance(self, rounds: int) -> Floats:
        from foldwise.tabular.kernels.symmetric_trees import add_trees

        new = slice(self._done, self._done + rounds)
        for _ in range(rounds):
            self._add_tree()
        add_trees(self._test, self.splits[new], self.values[new], self._test_margins)
        return self._test_margins.T.copy()

    def _add_tree(self) -> None:
        from foldwise.tabular.kernels.symmetric_trees import find_leaves, grow_tree

        settings, random, family = self._settings, self._random, self._family
        (columns, rows), depth = self._train.shape, settings.depth
        gradients, curvatures = self._margins - self._y, np.ones((1, 1))
        if family != GAUSSIAN:
            gradients = family.losses(self._y, self._margins)[1]
            curvatures = family.curvatures(self._y, self._margins).diagonal().T
        step = -(-rows // _MOST_ROWS)
        some = slice(self._done % step, None, step)
        sampled = self._weights[some] * (random.random(len(range(rows)[some])) < _ROW_SHARE)
        tried = min(columns, 4 + 2 * math.isqrt(columns))
        candidates = random.random((depth, columns)).argsort()[:, :tried].copy()
        splits, values = self.splits[self._done], self.values[self._done]
        binned, weighted = np.ascontiguousarray(self._train[:, some]), gradients[:, some] * sampled
        grow_tree(binned, self._sizes, weighted, sampled, candidates, settings.l2, splits)
        leaves = find_leaves(self._train, splits).astype(np.intp)
        for own, row_gradients, row_curvatures in zip(values, gradients, curvatures, strict=True):
            gradient, curvature = (
                np.bincount(leaves, v * self._weights, len(own))
                for v in (row_gradients, row_curvatures)
            )
            steps = -gradient / (curvature + settings.l2 * self._row)
            own[:] = settings.schedule.learning_rate * (
                steps if family == GAUSSIAN else steps.clip(-4, 4)
            )
        self._margins += values.take(leaves, axis=1)
        self._done += 1

    def _level_bins(self, codes: Floats) -> tuple[Integers, Integers]:
        """Bin the levels of text columns by their mean response, once for each output.

        Returns the bin of each level, and of each training row. A training row's mean uses only the
        rows before it in a random order (ordered target encoding), so its own response cannot leak.
        """
        levels, order = self.bins.levels, self._random.permutation(len(codes))
        centred = self._y - np.average(self._y, 1, self._weights)[:, None]
        pairs = [(c, own) for c in np.flatnonzero(levels) for own in centred * self._weights]
        by_level = np.zeros((len(pairs), levels.max(initial=0)), np.uint8)
        by_row = np.zeros((len(pairs), len(codes)), np.uint8)
        for number, (column, responses) in enumerate(pairs):
            own, count = codes[:, column].astype(np.intp), levels[column]
            sums, totals = (np.bincount(own, v, count) for v in (responses, self._weights))
            rows = order[own[order].argsort(kind="stable")]
            before = [
                v[rows].cumsum() - v[rows] - (whole.cumsum() - whole)[own[rows]]
                for v, whole in ((responses, sums), (self._weights, totals))
            ]
            means = before[0] / (before[1] + _PRIOR_ROWS)
            edges = np.linspace(means.min(), means.max(), 17)[1:-1] + 1e-9
            by_row[number, rows] = edges.searchsorted(means)
            by_level[number, :count] = edges.searchsorted(sums / (totals + _PRIOR_ROWS))
        return by_level, by_row


def _binned(codes: Floats, levels: Integers, level_bins: Integers) -> Integers:
    """Return columns by rows: numbers and text columns of up to 3 levels, then target encodings."""
    plain = np.nan_to_num(codes[:, levels <= 3].T + 1, nan=_GAP)
    text = np.flatnonzero(levels)
    columns = text.repeat(len(level_bins) // max(len(text), 1))
    means = [bins[codes[:, c].astype(np.intp)] for c, bins in zip(columns, level_bins, strict=True)]
    return np.vstack([plain, *means]).astype(np.uint8, order="C")


@dataclass(frozen=True)
class SymmetricTrees(Learner):
    """The average of some boosters. From `edges` on, each field's first axis is the booster."""

    name = "symmetric_trees"

    start: Floats
    terms: Integers
    levels: Integers
    gap_terms: Integers
    edges: Floats
    level_bins: Integers
    splits: Integers
    values: Floats

    def check(self) -> None:
        width = np.count_nonzero(self.levels <= 3) + self.level_bins.shape[1]
        boosters, trees, depth, two = self.splits.shape
        columns, shape = self.splits[..., 0], (boosters, trees, len(self.start), 1 << depth)
        if (self.values.shape, two) != (shape, 2) or ((columns < 0) | (columns >= width)).any():
            raise ValueError("a tree points outside its data")

    def margins(self, rows: EncodedRows) -> Floats:
        from foldwise.tabular.kernels.symmetric_trees import add_trees

        parts = []
        for at, X in row_blocks(rows.X, 8192):
            block = EncodedRows(X, select_rows(rows.categorical, at))
            sums = np.zeros((len(self.start), len(block)))
            boosters = zip(self.edges, self.level_bins, self.splits, self.values, strict=True)
            for edges, level_bins, splits, values in boosters:
                codes = Bins(self.terms, self.levels, self.gap_terms, edges).apply(block)
                add_trees(_binned(codes, self.levels, level_bins), splits, values, sums)
            parts.append(self.start + sums.T / len(self.edges))
        return np.concatenate(parts)
