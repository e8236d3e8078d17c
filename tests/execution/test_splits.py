import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection as peer

import foldwise
from foldwise.config.building import build
from foldwise.core.errors import InputError
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import Dataset
from foldwise.data.splits.base import Split

SIZES, SEEDS = st.integers(30, 200), st.integers(0, 2**32 - 1)


def folding(size, seed=0, key=None, **settings):
    rows = np.arange(size)
    frame = pd.DataFrame(
        {"y": rows, "u": rows % 4, "i": rows, "key": rows % 7 if key is None else key}
    )
    data = Cleaned(frame, Dataset(target="y", user="u", item="i"))
    return build(Split, settings, "split").apply(data, seed)


def assert_same(folds, expected):
    ours = [(fold.train.tolist(), fold.test.tolist()) for fold in folds]
    assert ours == [(sorted(train), sorted(test)) for train, test in expected]


@given(SIZES, SEEDS, st.integers(2, 9), st.integers(1, 3))
def test_kfold_is_scikit_learns(size, seed, count, repeats):
    made = folding(size, seed, name="kfold", folds=count, repeats=repeats)
    expected = peer.RepeatedKFold(n_splits=count, n_repeats=repeats, random_state=seed)
    assert_same(made.folds, expected.split(np.arange(size)))
    train = made.folds[0].train
    inner = peer.KFold(3, shuffle=True, random_state=seed).split(train)
    assert_same(made.inner(train, 3), [(train[a], train[b]) for a, b in inner])


@given(SIZES, SEEDS, st.sampled_from([0.7, 0.35, 0.9, 20]), st.booleans())
def test_holdout_is_scikit_learns(size, seed, train_size, shuffle):
    expected = peer.train_test_split(
        np.arange(size), train_size=train_size, random_state=seed, shuffle=shuffle
    )
    assert_same(
        folding(size, seed, name="holdout", train_size=train_size, shuffle=shuffle).folds,
        [expected],
    )


@given(SIZES, SEEDS)
def test_group_and_time_are_scikit_learns(size, seed):
    rows = np.arange(size)
    grouped = peer.GroupKFold(5, shuffle=True, random_state=seed).split(rows, groups=rows % 7)
    assert_same(folding(size, seed, name="group", column="key").folds, grouped)
    assert_same(
        folding(size, key=rows, name="time", column="key").folds,
        peer.TimeSeriesSplit(5).split(rows),
    )


@pytest.mark.parametrize("gap", [1, 7])
def test_a_gap_in_time_is_scikit_learns_inside_and_out(gap):
    rows = np.arange(100)
    made = folding(100, key=rows, name="time", column="key", gap=gap)
    assert_same(made.folds, peer.TimeSeriesSplit(5, gap=gap).split(rows))
    assert_same(made.inner(rows[:60], 3), peer.TimeSeriesSplit(3, gap=gap).split(rows[:60]))
    with pytest.raises(InputError, match=r"split\.gap=20 leaves nothing"):
        folding(100, key=rows, name="time", column="key", gap=20)


def test_inner_folds_follow_groups_and_time():
    key = np.random.default_rng(0).integers(0, 30, 200)
    for name, apart in (
        ("group", lambda a, b: not set(a) & set(b)),
        ("time", lambda a, b: a.max() < b.min()),
    ):
        made = folding(200, key=key, name=name, column="key")
        for fold in [*made.folds, *made.inner(made.folds[-1].train, 3)]:
            assert apart(key[fold.train], key[fold.test])


def test_train_and_test_labels_make_a_holdout():
    [fold] = folding(4, key=["Train", "test", "train", "TEST "], name="column", column="key").folds
    assert fold.test.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"name": "kfold", "folds": 50}, "split.folds=50, but there are only 21 rows"),
        (
            {"name": "group", "column": "key", "folds": 12},
            "only 7 groups in 'key'. Set split.folds=7",
        ),
        ({"name": "group", "column": "kye"}, "Did you mean 'key'"),
        ({"name": "time", "column": "key", "key": list("abc") * 7}, "no order in time"),
        ({"name": "group", "column": "key", "key": [np.nan, 1, 2] * 7}, "has 7 gaps"),
        ({"name": "holdout", "train_size": 21}, "none to test on"),
    ],
)
def test_impossible_splits(settings, expected):
    with pytest.raises(InputError, match=expected):
        folding(21, **settings)


@pytest.mark.parametrize(
    ("settings", "count"),
    [({"name": "group"}, 7), ({"name": "time"}, 6), ({"name": "time", "gap": 2}, 4)],
)
def test_inner_folds_are_as_many_as_the_groups_or_times_allow(settings, count):
    made, rows = folding(70, column="key", folds=2, **settings), np.arange(70)
    assert len(made.inner(rows, 10)) == count
    with pytest.raises(InputError, match="too few for inner folds"):
        made.inner(rows[::7], 10)


@pytest.mark.parametrize("split", ["group", "time"])
@pytest.mark.parametrize("tuned", ["model=ridge", "selection=exhaustive"])
def test_tuning_runs_on_a_handful_of_years(split, tuned):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"year": np.arange(120) % 6, "x": random.normal(size=120)})
    frame["y"] = frame.x + random.normal(0, 0.1, 120)
    settings = [f"split={split}", "split.column=year", "split.folds=3", "output.report=false"]
    run = foldwise.run(overrides=["dataset.target=y", tuned, *settings], data=frame)
    assert np.std(run.predictions.actual - run.predictions.predicted) < 0.15
