"""What holds for every ratings model, including one that is added later."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from foldwise.config.search_path import CONF
from foldwise.core.context import Context
from foldwise.ratings.models.base import RatingsModel
from tests.ratings.twins import every_pair, training_of

MODELS = sorted(RatingsModel.options())
COLUMNS = ["user", "item", "rating"]


@pytest.fixture(scope="module", params=MODELS)
def settings(request):
    return f"model={request.param}", "split=holdout", "ranking.by=rating"


@pytest.fixture(scope="module")
def done(settings, ratings, run_on):
    return run_on(ratings, *settings, "jobs=2")


def test_every_model_has_a_config_file():
    assert MODELS == ["als", "bias", "blend", "item_knn", "user_knn"]
    assert all((CONF / "model" / f"{name}.yaml").is_file() for name in MODELS)


def test_it_beats_the_global_mean_and_keeps_to_the_scale(done, ratings):
    rows = done.predictions
    assert (rows["predicted"] - rows["actual"]).std() < rows["actual"].std()
    assert rows["predicted"].between(ratings["rating"].min(), ratings["rating"].max()).all()


def test_threads_change_nothing_and_the_input_is_untouched(done, settings, ratings, run_on):
    given = ratings.copy()
    alone = run_on(given, *settings, "jobs=1")
    assert given.equals(ratings)
    assert alone.manifest["tables"] == done.manifest["tables"]


def test_the_saved_model_names_no_code(done):
    text = (done.path / "model" / "model.json").read_text()
    assert "foldwise." not in text
    assert json.loads(text)["model"] == done.config["model"]


def test_explanations_add_up(done):
    rows = done.predictions.sort_values("predicted").iloc[[0, 1, 50, -2, -1]]
    for row in rows.itertuples():
        parts = done.explain(row.user, row.item)
        assert parts["contribution"].sum() == pytest.approx(row.predicted, abs=1e-10)


def test_unknown_ids_fall_back_to_bias_and_then_the_mean(done, ratings, run_on):
    pairs = pd.DataFrame({"user": ["new", "1", "new", None], "item": ["1", "new", "new", "1"]})
    found, by_bias = done.predict(pairs), run_on(ratings, "model=bias", "split=holdout")
    assert_allclose(found["predicted"], by_bias.predict(pairs)["predicted"])
    train = ratings.drop(done.predictions["row"] - 1)
    assert found["predicted"][2] == pytest.approx(train["rating"].mean())
    assert [note.split(",")[0] for note in found["note"][:3]] == [
        "unknown user",
        "unknown item",
        "unknown user and item",
    ]


def test_recommendations_are_the_best_unrated_items(done, ratings):
    rated = ratings.loc[ratings["user"] == 5, "item"]
    trained = ratings.drop(done.predictions["row"] - 1)["item"].value_counts()
    others = pd.DataFrame({"user": 5, "item": trained.index[trained >= 12].difference(rated)})
    best = done.predict(others).nlargest(4, "predicted")
    listed = done.recommend(5, 4, min_ratings=12)
    assert listed["item"].tolist() == best["item"].astype(str).tolist()
    assert listed["predicted"].tolist() == best["predicted"].tolist()


def test_similar_items_are_ranked_and_exclude_the_item(done):
    near = done.similar(3, 5)
    assert len(near) == 5 and "3" not in set(near["item"])
    assert near["similarity"].is_monotonic_decreasing


@pytest.mark.parametrize(
    "rows",
    [
        [(number, number, number % 5) for number in range(12)],
        [(1, number, number % 5) for number in range(12)],
    ],
    ids=["no overlap", "one user"],
)
def test_data_with_nothing_to_learn_gives_the_baseline(settings, rows, run_on):
    found = run_on(pd.DataFrame(rows, columns=COLUMNS), *settings).predictions
    assert_allclose(found["predicted"], found["baseline"])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("value", [0, 3.3])
def test_a_training_set_of_one_value_predicts_it(name, value):
    dense = np.full((5, 4), float(value))
    fit = RatingsModel.options()[name]().fit(training_of(dense), Context())
    assert_allclose(fit.estimate(*every_pair(dense), 1).values, value)
