"""Checks of a split."""

from __future__ import annotations

from foldwise.core.folds import Fold
from foldwise.core.lazy import np
from foldwise.data.splits.base import Folding
from foldwise.testing.case import Case, require
from foldwise.testing.inputs import inputs_watched


def inputs_are_untouched(case: Case) -> None:
    with inputs_watched(case.loaded_class()):
        _folding(case)


def same_seed_gives_same_result(case: Case) -> None:
    first, second = (
        [(fold.test.tolist(), fold.pool.tolist()) for fold in _folding(case).folds]
        for _ in range(2)
    )
    require(first == second, "The same seed gave other folds. Draw random numbers from `seed`.")


def folds_divide_their_rows(case: Case) -> None:
    for fold in _folding(case).folds:
        _check_fold(fold)


def inner_folds_avoid_the_test_rows(case: Case) -> None:
    folding = _folding(case)
    for fold in folding.folds[-1:]:
        for inner in folding.inner(fold.train, 2):
            require(
                np.isin(inner.pool, fold.train).all(),
                "An inner fold holds rows from outside the training set that it divides.",
            )
            _check_fold(inner)


def _check_fold(fold: Fold) -> None:
    require(
        all((np.diff(rows) > 0).all() for rows in (fold.test, fold.pool)),
        "A fold's `test` and `pool` must be row positions in ascending order, with no repeats.",
    )
    require(
        np.isin(fold.test, fold.pool).all() and 0 < len(fold.test) < len(fold.pool),
        "A fold's `test` must hold some, but not all, of the rows in its `pool`.",
    )


def _folding(case: Case) -> Folding:
    problem = case.pose()
    return problem.workspace.folding(problem.experiment)
