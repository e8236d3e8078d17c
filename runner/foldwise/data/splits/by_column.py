"""Splits that assign rows to folds by the value of a column."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Annotated

from foldwise.config.settings import Between, Count, FoldCount
from foldwise.core.arrays import Integers, Rows
from foldwise.core.columns import resolve
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.folds import Fold, k_folds
from foldwise.core.lazy import np, pd
from foldwise.core.results import Output
from foldwise.core.wording import counted
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import Dataset
from foldwise.data.splits.base import Folding, Split, Stratifiable, all_rows, at_random, fold_count
from foldwise.data.splits.strata import stratified_group_folds
from foldwise.data.structure import periods, ranks
from foldwise.data.subjects import find_subjects

_MOST_STRATIFIED_GROUPS = 2000
"""With more groups than this, folds are not stratified: random assignment balances the classes well
enough, and scikit-learn's search for a balanced assignment is slow."""


def column_ranks(data: Cleaned, name: str, as_time: bool = False) -> tuple[Integers, pd.Index]:
    """Rank each row among the distinct values of `split.column`. Also return those values."""
    [column] = resolve([name], list(data.frame.columns), "split.column")
    return ranks(data.instants.get(column, data.frame[column]), "split.column", as_time)


class ByColumn(Split):
    column: str
    """The column that decides each row's fold. It is not a feature unless `features` names it."""

    @property
    def reserved(self) -> tuple[str, ...]:
        return (self.column,)


class ByTime(Split):
    """A split that tests on later rows than it trains on."""

    is_ordered = True
    column: str | None = None
    """The time of each row. By default, `dataset.time`."""

    @property
    def reserved(self) -> tuple[str, ...]:
        return () if self.column is None else (self.column,)

    def reserved_in(self, dataset: Dataset) -> tuple[str, ...]:
        return (self.column or dataset.time or "timestamp",)

    def times(self, data: Cleaned) -> tuple[Integers, pd.Index]:
        """Rank each row among the distinct times, and return those too, named by their column."""
        [column] = self.reserved_in(data.dataset)
        times, distinct = column_ranks(data, column, as_time=True)
        return times, distinct.rename(column)


class Grouped(Stratifiable):
    """K-fold that keeps each group's rows on one side."""

    name = "group"
    column: str | None = None
    """The group of each row. By default, `dataset.group`."""
    find: bool = False
    """Whether to find the groups in the data, if no column names them: repeated subjects, with or
    without an id. A run that names no split does this by itself where it is needed."""
    folds: FoldCount = 5
    """How many folds."""

    @property
    def reserved(self) -> tuple[str, ...]:
        return () if self.column is None else (self.column,)

    def reserved_in(self, dataset: Dataset) -> tuple[str, ...]:
        return self.reserved or ((dataset.group,) if isinstance(dataset.group, str) else ())

    def check_dataset(self, dataset: Dataset) -> None:
        if self.column is None and not dataset.group_columns and not self.find:
            raise InputError("split.column needs a value, unless dataset.group is set.")

    def data_key(self, dataset: Dataset) -> Hashable:
        return super().data_key(dataset), self.find

    def described(self, data: Cleaned) -> Cleaned:
        if self.column is not None or data.dataset.group_columns:
            return super().described(data)
        if (subjects := find_subjects(data)) is None:
            fix = Fix.setting("split", "kfold")
            raise InputError(
                "split.find=true found no repeated subjects. Name their column as dataset.group, "
                f"or set {fix}.",
                fix,
            )
        dataset = replace(data.dataset, group=subjects.group)
        return replace(
            data, dataset=dataset, output=data.output | Output(findings=[subjects.finding])
        )

    @property
    def groups(self) -> tuple[str, ...]:
        return self.reserved

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        structure = data.structure
        groups = structure.groups if self.column is None else column_ranks(data, self.column)[0]
        assert groups is not None
        label = self.column or structure.group_label
        divide = partial(self.divide, label, groups, self.strata(data), seed)
        return Folding(divide(all_rows(data), self.folds, False), divide, groups)

    def divide(
        self,
        label: str,
        groups: Integers,
        strata: Integers | None,
        seed: int,
        rows: Rows,
        count: int,
        inner: bool = True,
    ) -> list[Fold]:
        present = np.unique(groups[rows])
        count = fold_count(
            count, len(present), f"{counted(len(present), 'group')} in '{label}'", inner
        )
        are_few = len(present) <= _MOST_STRATIFIED_GROUPS
        if (
            strata is not None
            and are_few
            and (folds := stratified_group_folds(rows, strata, groups, count, seed))
        ):
            return folds
        group_folds = k_folds(present, count, seed)
        return [Fold(rows[np.isin(groups[rows], fold.test)], rows) for fold in group_folds]


class Timed(ByTime):
    """An expanding window: each fold is tested on later times than it is trained on."""

    name = "time"
    folds: Count = 5
    """How many test periods follow the first training period."""
    gap: Annotated[int, Between(0)] = 0
    """How many distinct times are left out between the training rows and the test rows."""

    def check_dataset(self, dataset: Dataset) -> None:
        if self.column is None and dataset.time is None:
            raise InputError("split.column needs a value, unless dataset.time is set.")

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        times, distinct = self.times(data)
        divide = partial(self.divide, str(distinct.name), times)
        return Folding(divide(all_rows(data), self.folds, False), divide, periods(times))

    def divide(
        self, label: str, times: Integers, rows: Rows, count: int, inner: bool = True
    ) -> list[Fold]:
        present, rank = np.unique(times[rows], return_inverse=True)
        have = f"{counted(len(present), 'distinct time')} in '{label}'"
        count = fold_count(count, len(present) - 1, have, inner)
        while inner and count > 2 and _first_period(len(present), count) <= self.gap:
            count -= 1
        span, first = len(present) // (count + 1), _first_period(len(present), count)
        if first <= self.gap:
            where = "an inner fold" if inner else "the first fold"
            raise InputError(
                f"split.gap={self.gap} leaves nothing to train on: {where} has only "
                f"{counted(first, 'earlier time')} in '{label}'. Lower it or the folds."
            )
        folds = []
        for start in range(first, len(present), span):
            is_test = (rank >= start) & (rank < start + span)
            folds.append(Fold(rows[is_test], rows[is_test | (rank < start - self.gap)]))
        return folds


def _first_period(times: int, folds: int) -> int:
    """How many of the distinct times come before the first test period."""
    return times - folds * (times // (folds + 1))


class Labelled(ByColumn):
    """A column holds each row's fold. The labels `train` and `test` make a holdout."""

    name = "column"

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        rows = all_rows(data)
        codes, labels = column_ranks(data, self.column)
        words = np.array([str(label).strip().casefold() for label in labels])
        if set(words) == {"train", "test"}:
            return at_random([Fold(rows[(words == "test")[codes]], rows)], seed, data.strata)
        if len(labels) < 2 or "train" in words:
            raise InputError(
                f"split.column '{self.column}' holds {', '.join(words[:5])}. It needs two or more "
                "fold labels, or exactly the labels train and test."
            )
        tests = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        return at_random([Fold(test, rows) for test in tests], seed, data.strata)
