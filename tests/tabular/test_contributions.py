"""Each row's contributions add up to its prediction, and are Shapley values."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import foldwise
from foldwise import InputError
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.explain.contributions import shapley_contributions
from tests.tabular.samples import run, table
from tests.tabular.test_models import every_model, settings

FOREST = "model=random_forest", "model.n_estimators=10"


def sums(parts, *by):
    return parts.groupby(["row", *by], sort=False)["contribution"].sum(min_count=1).to_numpy()


def wide(parts):
    return parts.pivot(index="row", columns="feature", values="contribution")


def awkward_rows():
    return table(6, seed=1).assign(a=[np.nan, 1, 2, 3, 4, 50], kind=[*"pqrs", "new", None])


@every_model
def test_they_add_up_for_every_model(name):
    done, new = run(table(), *settings(name), "split=none"), awkward_rows()
    assert_allclose(sums(done.contributions(new)), done.predict(new)["predicted"], rtol=1e-6)


@pytest.mark.parametrize("model", [("features.degree=2",), ("selection=forward",), FOREST])
def test_under_a_log_target_they_add_up_to_the_log(model):
    done, new = run(table(), "features.target_transform=log", *model), awkward_rows()
    assert_allclose(np.exp(sums(done.contributions(new))), done.predict(new)["predicted"])


def test_under_a_link_they_add_up_to_the_linear_predictor():
    frame, new = table(300), awkward_rows().drop(columns="y").assign(years=np.arange(1.0, 7))
    noisy = frame["y"] + np.random.default_rng(1).normal(0, 4, 300)
    two = frame.assign(y=np.where(noisy > 37, "yes", "no"))
    for done, inverse in (run(two), special.expit), (run(two, *FOREST), np.asarray):
        assert_allclose(inverse(sums(done.contributions(new))), done.predict(new)["p_yes"])
    done = run(frame.assign(y=pd.qcut(noisy, 3, labels=list("xyz")).astype(str)))
    scores = sums(done.contributions(new), "class").reshape(6, 3)
    assert_allclose(
        special.softmax(scores, axis=1), done.predict(new)[["p_x", "p_y", "p_z"]], atol=1e-12
    )
    done = run(frame.assign(y=noisy.round(), years=1 + frame.index % 3), "dataset.exposure=years")
    assert_allclose(np.exp(sums(done.contributions(new))), done.predict(new)["predicted"])


def test_a_linear_models_are_shaps():
    shap = pytest.importorskip("shap")
    frame = table(90).drop(columns="kind")
    done, X = run(frame, "model=ridge"), frame[["a", "b"]]
    intercept, *slopes = done.coefficients["estimate"]
    peer = shap.LinearExplainer((np.array(slopes), intercept), X)
    found = wide(done.contributions(frame[:9]))
    assert_allclose(found[["a", "b"]], peer.shap_values(X[:9]))
    assert_allclose(found["(starting value)"], peer.expected_value)


def test_a_forests_are_shaps():
    shap = pytest.importorskip("shap")
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 4)), columns=list("abcd"))
    done = run(X.eval("y = a * b * c + d"), *FOREST, "split=none")

    def predicted(rows):
        return done.predict(pd.DataFrame(rows, columns=X.columns))["predicted"].to_numpy()

    peer = shap.explainers.Exact(predicted, X.to_numpy())(X.to_numpy()[:3])
    assert_allclose(wide(done.contributions(X[:3]))[list(X)], peer.values, atol=1e-9)


@pytest.mark.parametrize("count", [1, 4, 6])
def test_they_are_the_mean_gain_over_every_order(count):
    """Up to five features any function will do, and beyond that one with interactions of two."""
    random = np.random.default_rng(0)
    (row, *others), pairs = random.normal(size=(4, count)), random.normal(size=(count, count))

    def model(X):
        return (np.sin(X) @ pairs * X).sum(axis=1) + (X.prod(axis=1) if count < 6 else 0)

    gains = np.zeros(count)
    for order in (orders := list(permutations(range(count)))):
        mixed = np.array(others)
        for column in order:
            before, mixed[:, column] = model(mixed).mean(), row[column]
            gains[column] += (model(mixed).mean() - before) / len(orders)
    found = shapley_contributions(
        lambda rows: model(rows.X),
        EncodedRows(row[None]),
        EncodedRows(np.array(others)),
        np.arange(count),
    )
    assert_allclose(found.ravel(), [model(np.array(others)).mean(), *gains])


def test_the_command(cli):
    done = run(table(), "features.impute=none")
    awkward_rows().to_csv("new.csv", index=False)
    assert "add up to the prediction" in cli("explain", done.path, "new.csv", "-o", "why.csv").out
    found = pd.read_csv("why.csv")
    assert list(found) == ["row", "feature", "value", "contribution"]
    assert list(found.query("row == 2")["feature"]) == ["(starting value)", "a", "b", "kind"]
    assert list(found.query("row == 2")["value"][1::2]) == ["1", "q"]
    assert list(np.isnan(sums(found))) == [True] + [False] * 5
    assert "Name a FILE" in cli("explain", done.path).err
    assert cli("explain", done.path, "new.csv", "-o", "new.csv").status == 2


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [("ols", "new_homes.csv", "earlier release"), ("ratings/0", "new_pairs.csv", "--user")],
)
def test_what_cannot_be_explained_says_why(name, rows, message):
    fixtures = Path(__file__).parents[1] / "format1"
    with pytest.raises(InputError, match=message):
        foldwise.load(fixtures / name).contributions(fixtures / rows)
