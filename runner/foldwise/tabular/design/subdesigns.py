"""Designs made from another: with fewer terms, with no weights, or for its inner folds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from foldwise.core.arrays import Integers, Rows
from foldwise.core.context import Context
from foldwise.core.lazy import np, pd
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import columns_of
from foldwise.tabular.linear.moments import Moments


def inner_designs(design: Design, count: int, context: Context) -> list[tuple[Design, Design]]:
    """The training and test design of each inner fold."""
    folds = context.inner_folds(design.rows, count)
    return [design.origin.split(fold.train, fold.test) for fold in folds]


def term_positions(design: Design, features: Iterable[str]) -> Integers:
    """Where the terms of these features are."""
    wanted = set(features)
    return np.flatnonzero([term.feature in wanted for term in design.terms])


def with_terms(design: Design, positions: Integers) -> Design:
    """The design of some terms alone, in its inner folds too."""
    terms = tuple(design.terms[position] for position in positions)
    kept = {term.feature for term in terms}
    return replace(
        design,
        matrix=columns_of(design.matrix, positions),
        terms=terms,
        features=tuple(feature for feature in design.features if feature in kept),
        origin=_SomeTerms(design, positions),
    )


def as_rates(design: Design) -> Design:
    """For a model with no offset: the target per unit of exposure, weighted by the exposure."""
    if design.exposure is None:
        return design
    weights = design.weighted(design.exposure)
    return replace(
        design, y=design.y / design.exposure, weights=weights / weights.mean(), exposure=None
    )


def unweighted(design: Design) -> Design:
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
    positions: Integers

    def split(self, train: Rows, test: Rows) -> tuple[Design, Design]:
        training, testing = self.parent.origin.split(train, test)
        kept = {self.parent.terms[position].key for position in self.positions}
        positions = np.flatnonzero([term.key in kept for term in training.terms])
        return with_terms(training, positions), with_terms(testing, positions)

    def moments(self, rows: Rows) -> Moments:
        return self.parent.moments.of_terms(self.positions)


class _Unweighted(_Derived):
    def split(self, train: Rows, test: Rows) -> tuple[Design, Design]:
        training, testing = self.parent.origin.split(train, test)
        return unweighted(training), unweighted(testing)

    def moments(self, rows: Rows) -> None:
        return None
