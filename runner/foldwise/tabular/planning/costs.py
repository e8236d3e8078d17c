"""The size of a design, and what the usual steps of a fit cost at that size.

The constants were measured on one core of a recent server. They are good to a factor of a few.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from foldwise.core.cost import Cost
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
    def stored(self) -> int:
        """How many values a row has in the matrix, which is sparse if it is mostly levels."""
        return self.features if self.terms > 4 * self.features else self.terms

    def passes(self, count: float) -> Cost:
        """Encoding the rows, and multiplying by them so many times."""
        cells = self.rows * (self.stored + 2)
        return Cost(3e-4 + 4e-6 * self.terms + cells * (8e-9 + 1e-9 * count), 16 * cells)

    def dense(self, seconds_per_cell: float) -> Cost:
        """Work on a full copy of the matrix."""
        cells = self.rows * self.terms
        return Cost(cells * seconds_per_cell, 16 * cells)

    def gram(self, factorisations: float) -> Cost:
        """Forming the Gram matrix, and factorising it so many times."""
        forming = 3e-11 * self.rows * self.stored**2 + 4e-8 * self.terms**2
        return Cost(forming + factorisations * 1e-11 * self.terms**3, 48 * self.terms**2)

    def irls(self, steps: float, hessians: float) -> Cost:
        """A fit of classes or of a family, with a gradient for each step and so many Hessians."""
        cells, size = self.rows * (self.stored + 1), self.terms * self.outputs
        step = self.outputs * (1e-9 * cells + 5e-9 * self.rows) + 3e-9 * size**2 + 1e-4
        # A row of a sparse matrix costs more for each pair of its values, but has few.
        pair = 4e-10 if self.stored < self.terms else 3e-11
        forming = self.outputs * (self.outputs + 1) / 2 * cells * (pair * self.stored + 1e-9)
        hessian = forming + 2e-8 * size**2 + 1e-11 * size**3
        held = 12 * cells + 40 * self.rows * self.outputs + 48 * size**2
        return together(self.passes(0), Cost(steps * step + hessians * hessian, held))


def together(*costs: Cost, times: float = 1) -> Cost:
    """Steps that hold their memory at once, and are repeated so many times."""
    return Cost(times * sum(cost.seconds for cost in costs), sum(cost.bytes for cost in costs))
