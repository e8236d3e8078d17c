"""What every way of choosing test rows provides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from foldwise.config.settings import Option
from foldwise.core.arrays import Integers, Rows
from foldwise.core.errors import InputError
from foldwise.core.folds import Fold, k_folds
from foldwise.core.lazy import np
from foldwise.core.wording import counted
from foldwise.data.cleaned import Cleaned
from foldwise.data.splits.strata import stratified_folds


@dataclass(frozen=True)
class Folding:
    """A split, applied to one table."""

    folds: list[Fold]
    inner: Callable[[Rows, int], list[Fold]]
    """Divides a training set into so many folds."""
    clusters: Integers | None = None
    """Per row, a label shared by rows whose errors are not independent."""


class Split(Option):
    """The outer test. All that learns from data runs inside each of its training sets."""

    packages = ("foldwise.data.splits",)
    is_ordered: ClassVar[bool] = False
    """Whether the `reserved` columns are times, and not mere labels."""

    @property
    def reserved(self) -> tuple[str, ...]:
        """The columns that define the folds."""
        return ()

    @property
    def groups(self) -> tuple[str, ...]:
        """The column whose groups of rows are taken to be dependent, if there is one."""
        return ()

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        raise NotImplementedError

    def apply(self, data: Cleaned, seed: int) -> Folding:
        """The folds, or with a separate test file the one holdout that it makes."""
        folding = self.folds_of(data, seed)
        if data.held_out is None:
            return folding
        return replace(folding, folds=[Fold(np.flatnonzero(data.held_out), all_rows(data))])


def all_rows(data: Cleaned) -> Rows:
    return np.arange(len(data.frame))


class Stratifiable(Split):
    """A split that deals the rows, and so can keep the shares of the classes."""

    stratify: bool = True
    """Whether the folds keep the shares of the classes, if the target has classes."""

    def strata(self, data: Cleaned) -> Integers | None:
        return data.strata if self.stratify else None


def make_kfolds(
    rows: Rows, strata: Integers | None, count: int, seed: int | None, repeats: int = 1
) -> list[Fold]:
    """K-fold, stratified if there are strata."""
    if strata is None:
        return k_folds(rows, count, seed, repeats)
    return stratified_folds(rows, strata, count, seed, repeats)


def at_random(folds: list[Fold], seed: int | None, strata: Integers | None = None) -> Folding:
    """These outer folds, with K-fold inside them."""
    return Folding(folds, partial(_inner_k_folds, seed, strata))


def fold_count(wanted: int, most: int, have: str, inner: bool) -> int:
    """How many folds to make where the data can fill `most`. `have` says what limits them.

    Outer folds are as many as were asked for, or refused. Inner folds make do with fewer.
    """
    if wanted <= most:
        return wanted
    if inner and most >= 2:
        return most
    if inner:
        raise InputError(
            f"A training set has only {have}, too few for inner folds. Use more data or another "
            "split, or a model that tunes nothing, such as ols or logistic."
        )
    fix = f"Set split.folds to {most} or fewer." if most >= 2 else "Use more data or split=none."
    raise InputError(f"split.folds={wanted}, but there are only {have}. {fix}")


def _inner_k_folds(seed: int | None, strata: Integers | None, rows: Rows, count: int) -> list[Fold]:
    count = fold_count(count, len(rows), counted(len(rows), "row"), inner=True)
    return make_kfolds(rows, strata, count, seed)
