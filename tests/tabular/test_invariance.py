"""What no model may depend on: the names of levels, and the units of the columns and the target."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.selection.base import Selection
from tests.marks import with_slow
from tests.tabular.samples import run, score
from tests.tabular.test_models import MODELS, every_model, settings

FOLDS = "split.folds=2"
TEXT = ["town", "region", "grade"]


def towns(seed, rows=150):
    """Towns lie in regions and each has one altitude, so terms are dependent. Some are rare."""
    random = np.random.default_rng(seed)
    town = np.append(random.integers(6, size=rows - 4), [6, 7, 8, 9])
    grade, x = random.integers(3, size=rows), random.normal(size=rows).round(3)
    y = 50 + 3 * x + random.normal(0, 3, 10)[town] + 2 * grade + random.normal(size=rows)
    frame = pd.DataFrame({"x": x, "altitude": random.uniform(0, 9, 10).round(1)[town]})
    for name, codes in zip(TEXT, (town, town % 3, grade), strict=True):
        frame[name] = [f"{name} {'abcdefghij'[code]}" for code in codes]
    return frame.assign(y=y.round(3)).sample(frac=1, random_state=seed, ignore_index=True)


def renamed(frame, seed):
    random, changed = np.random.default_rng(seed), frame.copy()
    for name in TEXT:
        levels = np.roll(sorted(set(frame[name])), 1)
        levels[1:] = random.permutation(levels[1:])
        changed[name] = frame[name].map({v: f"n{i}" for i, v in enumerate(levels)})
    return changed


def assert_names_do_not_matter(seed, *overrides):
    frame = towns(seed)
    # The last rows mix towns with regions and altitudes that they never had in training.
    new = pd.concat([frame[:20], frame[20:40].assign(town=frame["town"][:20].to_numpy())])
    both = pd.concat([frame, new], ignore_index=True)
    results = []
    for table in both, renamed(both, seed):
        done = run(table[: len(frame)], *overrides)
        predicted = done.predict(table[len(frame) :].drop(columns="y"))["predicted"]
        results.append(np.append(done.predictions["predicted"], predicted))
    assert_allclose(*results, rtol=1e-9)


@every_model
@pytest.mark.parametrize("seed", with_slow([0, 1], [1]))
def test_renaming_levels_changes_no_prediction(name, seed):
    assert_names_do_not_matter(seed, *settings(name), FOLDS)


@pytest.mark.parametrize("selection", sorted(Selection.options()))
@pytest.mark.parametrize("model", with_slow(["ols", "ridge"], ["ridge"]))
def test_renaming_levels_changes_no_selection(selection, model):
    assert_names_do_not_matter(2, f"selection={selection}", f"model={model}", FOLDS)


@pytest.mark.parametrize("override", ["model.aliased=min_norm", "split=loo"])
def test_renaming_levels_changes_no_variant_of_least_squares(override):
    assert_names_do_not_matter(3, override)


@every_model
@pytest.mark.parametrize("unseen", ["somewhere new", None])
def test_a_new_level_or_gap_gets_the_average_over_the_levels(name, unseen):
    frame = towns(4)[["x", "town", "grade", "y"]].assign(weight=np.linspace(1, 3, 150))
    done = run(frame, *settings(name), "dataset.weight=weight", FOLDS)
    shares = frame.groupby("town")["weight"].sum() / frame["weight"].sum()
    new = pd.DataFrame({"x": 0.4, "town": [*shares.index, unseen], "grade": "grade b"})
    *known, found = done.predict(new)["predicted"]
    assert_allclose(found, shares @ known, rtol=1e-9)


CHANGES = {
    "small column": lambda frame: frame.assign(x=frame["x"] * 1e-9),
    "far column": lambda frame: frame.assign(x=frame["x"] + 1e9),
    "small target": lambda frame: frame.assign(y=frame["y"] * 1e-9),
    "far target": lambda frame: frame.assign(y=frame["y"] + 1e9),
}


def assert_units_do_not_matter(seed, *overrides, tolerance=1e-4):
    frame = towns(seed)[["x", "town", "grade", "y"]]
    expected = score(run(frame, *overrides), "r2")
    found = {name: score(run(change(frame), *overrides), "r2") for name, change in CHANGES.items()}
    assert found == pytest.approx(dict.fromkeys(CHANGES, expected), abs=tolerance)


@pytest.mark.parametrize("name", sorted(set(MODELS) - {"sklearn"}))
def test_units_change_no_score(name):
    assert_units_do_not_matter(5, *settings(name), FOLDS)


def test_units_change_only_the_ties_in_scikit_learns_trees():
    """In ordinary units they get the terms untouched, so rounding breaks their ties otherwise."""
    trees = "model=sklearn", "model.params.n_estimators=30"
    assert_units_do_not_matter(5, *trees, FOLDS, tolerance=0.02)
    far = CHANGES["far target"](CHANGES["small column"](towns(5)))
    done = run(far, *trees, "split=none")
    assert_allclose(done.predict(far)["predicted"], far["y"], rtol=1e-12)


@pytest.mark.parametrize("name", sorted(n for n, kind in MODELS.items() if kind.default_space))
def test_units_change_no_search_of_the_default_space(name):
    search = "search=random", "search.trials=3", "search.folds=2", "split=holdout"
    assert_units_do_not_matter(6, *settings(name), *search)


@pytest.mark.parametrize("selection", sorted(Selection.options()))
def test_units_change_no_selection(selection):
    assert_units_do_not_matter(7, f"selection={selection}", FOLDS)


CLASSIFIERS = sorted(
    name
    for name, kind in TabularModel.options().items()
    if "classes" in kind.target_kinds and name != "sklearn"
)


@pytest.mark.parametrize("name", with_slow(CLASSIFIERS, ["elastic_net", "auto"]))
def test_names_and_units_change_no_probability(name):
    frame = towns(8)
    noisy = frame["y"] + np.random.default_rng(8).normal(0, 6, len(frame))
    frame["y"] = np.where(noisy > noisy.median(), "yes", "no")
    tables = frame, CHANGES["small column"](renamed(frame, 8)), CHANGES["far column"](frame)
    order = ["model.levels=[no,yes]"] if name == "ordinal" else []
    expected, *found = (run(t, *settings(name), *order, FOLDS).predictions["p_yes"] for t in tables)
    assert_allclose(found, [expected] * 2, atol=1e-4)
