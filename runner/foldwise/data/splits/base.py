"""The base class of splits, which choose the training and test rows of each fold."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from foldwise.config.settings import Option
from foldwise.core.arrays import Integers, Rows
from foldwise.core.columns import resolve
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.folds import Fold, k_folds
from foldwise.core.lazy import np
from foldwise.core.wording import counted
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import Dataset
from foldwise.data.splits.strata import stratified_folds
from foldwise.data.structure import check_sortable


@dataclass(frozen=True)
class Folding:
    """The result of applying a split to one table."""

    folds: list[Fold]
    inner: Callable[[Rows, int], list[Fold]]
    """Takes a training set's rows and a number of folds, and returns its inner folds."""
    clusters: Integers | None = None
    """Each row's cluster, if errors within a cluster are correlated."""
    tests_latest: bool = False
    """Whether the folds test on the latest rows, which a model needs most once it is in use."""

    @property
    def is_holdout(self) -> bool:
        """Whether the model that was tested is saved. If not, one is fitted to all the rows."""
        return len(self.folds) == 1 and not self.tests_latest


class Split(Option):
    """The outer test. All that learns from data runs inside each of its training sets."""

    packages = ("foldwise.data.splits",)
    is_ordered: ClassVar[bool] = False
    """Whether the `reserved` columns hold times, as opposed to labels."""

    @property
    def reserved(self) -> tuple[str, ...]:
        """The columns that define the folds. They are not features unless `features` names them."""
        return ()

    @property
    def groups(self) -> tuple[str, ...]:
        """The column that groups dependent rows, if any."""
        return ()

    def reserved_in(self, dataset: Dataset) -> tuple[str, ...]:
        """The same as `reserved`, for a split that may take its column from `dataset`."""
        return self.reserved

    def data_key(self, dataset: Dataset) -> Hashable:
        """A key that is equal for splits under which `described` gives the same data."""
        return self.reserved_in(dataset), self.groups, self.is_ordered

    def check_dataset(self, dataset: Dataset) -> None:
        """Raise InputError, before any data is read, if the split needs more of `dataset`."""

    def described(self, data: Cleaned) -> Cleaned:
        """`data` with the `dataset.group` or `dataset.time` that this split's column implies."""
        dataset, names = data.dataset, data.frame.columns
        if dataset.group is None and self.groups:
            dataset = replace(dataset, group=resolve(self.groups, names, "split.column")[0])
        if dataset.time is None and self.is_ordered and (times := self.reserved_in(dataset)):
            [time] = resolve(times[:1], names, "split.column")
            check_sortable(data.frame[time], "split.column", as_time=True)
            dataset = replace(dataset, time=time)
        return replace(data, dataset=dataset)

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        """Make the outer folds, and the function that makes inner folds.

        Args:
            data: The cleaned table. Folds hold positions in `data.frame`, in ascending order.
            seed: The seed of every random choice.
        """
        raise NotImplementedError

    def apply(self, data: Cleaned, seed: int) -> Folding:
        """Like `folds_of`, except that a separate test file makes a single holdout."""
        folding = self.folds_of(data, seed)
        if data.held_out is None:
            return replace(folding, tests_latest=self.is_ordered)
        return replace(folding, folds=[Fold(np.flatnonzero(data.held_out), all_rows(data))])


def all_rows(data: Cleaned) -> Rows:
    """The position of every row of `data`."""
    return np.arange(len(data.frame))


class Stratifiable(Split):
    """A split that assigns rows at random, and so can stratify them by class."""

    stratify: bool = True
    """Whether the folds keep the shares of the classes, if the target has classes."""

    def strata(self, data: Cleaned) -> Integers | None:
        """Each row's class, or None if the folds are not to be stratified."""
        return data.strata if self.stratify else None


def make_kfolds(
    rows: Rows, strata: Integers | None, count: int, seed: int | None, repeats: int = 1
) -> list[Fold]:
    """Divide `rows` into `count` folds, stratified if `strata` are given."""
    if strata is None:
        return k_folds(rows, count, seed, repeats)
    return stratified_folds(rows, strata, count, seed, repeats)


def at_random(folds: list[Fold], seed: int | None, strata: Integers | None = None) -> Folding:
    """Combine outer folds with K-fold as the inner split.

    Args:
        folds: The outer folds.
        seed: The seed that shuffles the inner folds. None keeps the rows in order.
        strata: Each row's class, if the inner folds are to be stratified.
    """
    return Folding(folds, partial(_inner_k_folds, seed, strata))


def fold_count(wanted: int, most: int, have: str, inner: bool) -> int:
    """Decide how many folds to make when the data allows at most `most`.

    Too many outer folds are an error, while inner folds are reduced to fit. `have` describes the
    limit for the message, as in "4 groups".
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
    fix = Fix.setting("split.folds", most) if most >= 2 else Fix.setting("split", "none")
    advice = f"Set {fix} or fewer." if most >= 2 else f"Use more data or {fix}."
    raise InputError(f"split.folds={wanted}, but there are only {have}. {advice}", fix)


def _inner_k_folds(seed: int | None, strata: Integers | None, rows: Rows, count: int) -> list[Fold]:
    count = fold_count(count, len(rows), counted(len(rows), "row"), inner=True)
    return make_kfolds(rows, strata, count, seed)
