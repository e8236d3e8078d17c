"""Designs derived from another: with fewer terms, without weights, or for its inner folds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.context import Context
from foldwise.core.lazy import np, pd
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import columns_of
from foldwise.tabular.linear.moments import Moments


def inner_designs(design: Design, count: int, context: Context) -> list[tuple[Design, Design]]:
    """Split `design` into `count` inner folds, and return each one's training and test design."""
    folds = context.inner_folds(design.rows, count)
    return [design.origin.split(fold.train, fold.test) for fold in folds]


def term_positions(design: Design, features: Iterable[str]) -> Integers:
    """The positions of the terms that belong to `features`."""
    wanted = set(features)
    return np.flatnonzero([term.feature in wanted for term in design.terms])


def with_terms(design: Design, positions: Integers) -> Design:
    """Keep only the terms at `positions`. Inner folds of the result keep the same terms."""
    terms = tuple(design.terms[position] for position in positions)
    kept = {term.feature for term in terms}
    return replace(
        design,
        matrix=columns_of(design.matrix, positions),
        terms=terms,
        features=tuple(feature for feature in design.features if feature in kept),
        origin=_SomeTerms(design, positions),
    )


def with_values(design: Design, X: Floats | None = None, y: Floats | None = None) -> Design:
    """Replace the matrix or the target, for a regression within a fit. It has no inner folds."""
    matrix, y = design.matrix if X is None else X, design.y if y is None else y
    return replace(design, matrix=matrix, y=y, origin=_Recomputed(design))


def as_rates(design: Design) -> Design:
    """Model the target per unit of exposure, weighted by the exposure, for a model with no
    offset."""
    if design.exposure is None:
        return design
    weights = design.weighted(design.exposure)
    return replace(
        design, y=design.y / design.exposure, weights=weights / weights.mean(), exposure=None
    )


def unweighted(design: Design) -> Design:
    """Drop the row weights, also from the design's inner folds."""
    if design.weights is None:
        return design
    return replace(design, weights=None, origin=_Unweighted(design))


@dataclass(frozen=True)
class _Derived:
    parent: Design

    @property
    def frame(self) -> pd.DataFrame:
        return self.parent.origin.frame


@dataclass(frozen=True)
class _SomeTerms(_Derived):
    """The `DesignSource` of a design made by `with_terms`."""

    positions: Integers

    def split(self, train: Rows, test: Rows) -> tuple[Design, Design]:
        training, testing = self.parent.origin.split(train, test)
        kept = {self.parent.terms[position].key for position in self.positions}
        positions = np.flatnonzero([term.key in kept for term in training.terms])
        return with_terms(training, positions), with_terms(testing, positions)

    def moments(self, rows: Rows) -> Moments:
        return self.parent.moments.of_terms(self.positions)


class _Recomputed(_Derived):
    """The `DesignSource` of a design made by `with_values`."""

    def split(self, train: Rows, test: Rows) -> tuple[Design, Design]:
        raise NotImplementedError("Each fold computes its own values.")

    def moments(self, rows: Rows) -> None:
        return None


class _Unweighted(_Derived):
    """The `DesignSource` of a design made by `unweighted`."""

    def split(self, train: Rows, test: Rows) -> tuple[Design, Design]:
        training, testing = self.parent.origin.split(train, test)
        return unweighted(training), unweighted(testing)

    def moments(self, rows: Rows) -> None:
        return None
