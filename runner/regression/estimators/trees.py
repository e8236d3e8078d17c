"""Ensembles of trees as plain arrays, which any release can read without scikit-learn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from runner.arrays import Floats, Integers
from runner.lazy import np
from runner.regression.design import Matrix, dense, row_blocks
from runner.regression.models.base import Fit
from runner.results import State

Tree = tuple[Integers, Integers, Integers, Floats]
"""By node: the term that it splits on or -1 at a leaf, its children, and its threshold or value."""


@dataclass(frozen=True)
class Trees(Fit):
    """Predicts `base` plus the sum of the leaves that a row reaches."""

    base: float
    single_precision: bool
    """Whether the trees were grown on terms rounded to float32."""
    roots: Integers
    terms: Integers
    left: Integers
    right: Integers
    numbers: Floats

    def __post_init__(self) -> None:
        splits = np.flatnonzero(self.terms >= 0)
        if (np.minimum(self.left, self.right)[splits] <= splits).any():
            raise ValueError("a tree has a loop")

    @classmethod
    def of(cls, trees: Sequence[Tree], base: float, single_precision: bool) -> Trees:
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum(sizes) - sizes
        terms, left, right, numbers = map(np.concatenate, zip(*trees, strict=True))
        shift = np.repeat(roots, sizes)
        links = (part.astype(np.int32) for part in (terms, left + shift, right + shift))
        return cls(base, single_precision, roots, next(links), next(links), next(links), numbers)

    def predict(self, X: Matrix) -> Floats:
        predictions = np.full(X.shape[0], self.base)
        for rows, block in row_blocks(X):
            values = dense(block).astype(np.float32 if self.single_precision else np.float64)
            for root in self.roots:
                predictions[rows] += self.numbers[self._leaves(values, root)]
        return predictions

    def _leaves(self, X: Matrix, root: int) -> Integers:
        nodes, moving = np.full(len(X), root), np.arange(len(X))
        while (moving := moving[self.terms[nodes[moving]] >= 0]).size:
            at = nodes[moving]
            is_left = X[moving, self.terms[at]] <= self.numbers[at]
            nodes[moving] = np.where(is_left, self.left[at], self.right[at])
        return nodes

    def state(self) -> State:
        return {"kind": "trees", **vars(self)}
