"""The gap that keeps the outcomes of training rows from reaching into the test period."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from foldwise.core.arrays import Floats, Rows
from foldwise.core.errors import InputError
from foldwise.core.folds import Fold
from foldwise.core.lazy import np
from foldwise.data.cleaned import Cleaned
from foldwise.data.joins.settings import Window
from foldwise.data.splits.base import Folding, at_random
from foldwise.data.splits.by_column import Grouped


def with_outcome_gap(folding: Folding, data: Cleaned, seed: int) -> Folding:
    """In each fold that tests on later rows, train only on outcomes that were known by then."""
    outcome, name = data.dataset.outcome, data.dataset.time
    if outcome is None or name is None:
        return folding
    column = data.instants.get(name, data.frame[name]).to_numpy()
    times = (column.astype("datetime64[us]") if column.dtype.kind == "M" else column).astype(float)
    length, groups = Window.of(outcome.window).length, data.structure.groups
    if folding.folds and not (folds := _with_gap(folding.folds, times, length)):
        raise InputError(
            f"No outcome of {outcome.window} is over before a test period starts, so there is "
            "nothing to train on. Use cutoffs that are further apart, or a shorter window."
        )

    def inner(rows: Rows, count: int) -> list[Fold]:
        with suppress(InputError):
            if len(in_time := _with_gap(folding.inner(rows, count), times, length)) >= 2:
                return in_time
        # An early training set may span too few times to be divided by them.
        if groups is None:
            return at_random([], seed, data.strata).inner(rows, count)
        return Grouped().divide(data.structure.group_label, groups, data.strata, seed, rows, count)

    return replace(folding, folds=folding.folds and folds, inner=inner)


def _with_gap(folds: list[Fold], times: Floats, length: float) -> list[Fold]:
    """A fold that is left with no training rows is dropped."""
    kept = []
    for fold in folds:
        train, start = fold.train, times[fold.test].min()
        if times[train].max() < start:
            train = train[times[train] + length <= start]
            fold = replace(fold, pool=np.union1d(train, fold.test))
        kept += [fold] if len(train) else []
    return kept
