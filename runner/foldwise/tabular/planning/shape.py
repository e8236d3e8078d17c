"""The size of a design, and the bytes that the usual matrices take at that size."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from foldwise.tabular.design.base import Term


class Shape(NamedTuple):
    rows: int
    terms: int
    features: int
    widest: int
    """The number of terms of the feature that has most."""
    widest_name: str
    is_least_squares: bool = True
    """Whether the target is judged by squared error, so that a linear model needs one solve."""
    outputs: int = 1
    """How many linear predictors a model of it has: one for each of more than two classes."""

    @classmethod
    def of(cls, terms: Sequence[Term], rows: int) -> Shape:
        widths = Counter(term.feature for term in terms)
        [(name, widest)] = widths.most_common(1) or [("", 0)]
        return cls(rows, len(terms), len(widths), widest, name)

    @property
    def is_sparse(self) -> bool:
        """Whether the design is mostly levels of text columns, and so is stored sparse."""
        return self.terms > 4 * self.features

    @property
    def stored(self) -> int:
        """How many values the matrix stores per row."""
        return self.features if self.is_sparse else self.terms

    @property
    def design_bytes(self) -> int:
        """The design as it is stored, with its target and weights, and one working copy."""
        return 16 * self.rows * (self.stored + 2)

    @property
    def dense_bytes(self) -> int:
        """The design as a dense matrix, and one working copy."""
        return 16 * self.rows * self.terms

    @property
    def gram_bytes(self) -> int:
        """The six terms-by-terms matrices that a least-squares solve holds at its peak."""
        return 48 * self.terms**2

    @property
    def irls_bytes(self) -> int:
        """A fit by iteratively reweighted least squares, with one Hessian for all its outputs."""
        per_row = 12 * (self.stored + 1) + 40 * self.outputs
        return self.design_bytes + self.rows * per_row + self.outputs**2 * self.gram_bytes
