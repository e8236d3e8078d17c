"""A newcomer's first run, which waits for numba to compile, beside the same run repeated."""

import os
from unittest import mock

from harness import Result, benchmark, timed_run
from pandas.testing import assert_frame_equal
from subsets import correlated


def first_and_second(scratch, work, *settings):
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(scratch / "kernels")):
        cold, first = timed_run(scratch, *settings)
        warm, second = timed_run(scratch, *settings, times=2)
    assert_frame_equal(first.metrics, second.metrics, check_exact=True)
    yield Result(f"A first {work}", "the same again", cold.seconds, warm.seconds, target=0.25)


def on_table(scratch, setting):
    path = correlated(scratch / "rows.csv", 20, 8)
    return first_and_second(scratch, setting, f"dataset.path={path}", "dataset.target=y", setting)


@benchmark
def first_lasso(scratch):
    yield from on_table(scratch, "model=lasso")


@benchmark
def first_forward(scratch):
    yield from on_table(scratch, "selection=forward")


@benchmark
def first_best_subset(scratch):
    yield from on_table(scratch, "selection=best_subset")


@benchmark
def first_exhaustive(scratch):
    yield from on_table(scratch, "selection=exhaustive")


@benchmark
def first_auto(scratch):
    yield from on_table(scratch, "model=auto")


@benchmark
def first_ratings(scratch):
    yield from first_and_second(scratch, "ratings run", "dataset=movielens", "split=kfold")
