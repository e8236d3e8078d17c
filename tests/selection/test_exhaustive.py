import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Lasso

from foldwise.core.context import Context
from foldwise.tabular.features import encoder
from foldwise.tabular.selection import enumeration, exhaustive
from tests.selection import twins
from tests.selection.twins import awkward, by_subset, cv_scorer, fit_scorer, plain, subsets_of


def assert_scores(found, score, subsets, most=120, rtol=1e-8):
    """All the subsets are there once, and a spread of them has the twin's scores."""
    table = found.tables["all_subsets"]
    scores = by_subset(table)
    assert len(table) == len(subsets) and set(scores) == set(subsets)
    sample = subsets[:: -(-len(subsets) // most) | 1]
    assert_allclose([scores[s] for s in sample], [score(s) for s in sample], rtol=rtol, atol=1e-9)


def features(frame):
    return [name for name in frame if name not in ("y", "w")]


@pytest.mark.parametrize(("count", "folds"), [(1, 5), (4, 2), (7, 5), (10, 3), (5, 11), (9, 10)])
def test_every_subset_scores_as_if_refitted(search, count, folds):
    frame = plain(features=count)
    found = search(frame, "selection=exhaustive", f"selection.folds={folds}")
    assert_scores(found, cv_scorer(frame, folds=folds), subsets_of(features(frame)))


@pytest.mark.parametrize("rare", [False, True])
@pytest.mark.parametrize("always", [(), ("text",), ("near", "sum")])
def test_aliased_columns_and_missing_levels_score_as_if_refitted(search, rare, always):
    frame = awkward(rare=rare)
    always = [name for name in always if name in frame]
    found = search(frame, "selection=exhaustive", f"selection.always=[{','.join(always)}]")
    assert_scores(found, cv_scorer(frame), subsets_of(features(frame), always), most=60)


@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(0, 8), st.booleans(), st.booleans())
def test_weights_sizes_and_no_intercept(search, seed, max_size, weighted, intercept):
    frame = awkward(seed=seed)
    if weighted:
        frame["w"] = np.random.RandomState(seed).uniform(0.2, 3, len(frame))
    settings = f"selection.max_size={max_size}", f"model.intercept={intercept}"
    found = search(frame, "selection=exhaustive", *settings)
    subsets = subsets_of(features(frame), max_size=max_size)
    assert_scores(found, cv_scorer(frame, intercept=intercept), subsets, most=20)


@pytest.mark.parametrize("criterion", ["bic", "aic", "cp", "adj_r2"])
@pytest.mark.parametrize("max_size", [3, 8])
def test_criteria_are_those_of_statsmodels(search, criterion, max_size):
    frame = awkward().assign(w=np.linspace(1, 2, 50))
    settings = f"selection.criterion={criterion}", f"selection.max_size={max_size}"
    found = search(frame, "selection=exhaustive", *settings)
    subsets = subsets_of(features(frame), max_size=max_size)
    assert_scores(found, fit_scorer(frame, criterion), subsets, most=30)
    scores = found.tables["all_subsets"]["score"]
    best = scores.max() if criterion == "adj_r2" else scores.min()
    assert found.tables["subsets"]["score"][0] == pytest.approx(best)


def test_ridge(search):
    frame = awkward().assign(w=np.linspace(1, 2, 50))
    found = search(frame, "selection=exhaustive", "model=ridge", "model.alpha=7")
    assert_scores(found, cv_scorer(frame, twins.ridge(7)), subsets_of(features(frame)), most=20)


def test_ridge_holds_the_alpha_that_suits_all_features(search):
    frame = plain(features=3)
    found = search(frame, "selection=exhaustive", "model=ridge", "model.alphas=[0.5,1e6]")
    assert found.summary["Search alpha"].startswith("0.5,")
    assert_scores(found, cv_scorer(frame, twins.ridge(0.5)), subsets_of(features(frame)))


def test_other_models_are_refitted(search):
    def lasso(X, y, weights, new):
        means, spreads = X.mean(axis=0), np.where(X.std(axis=0), X.std(axis=0), 1)
        return Lasso(0.2, tol=1e-12).fit((X - means) / spreads, y).predict((new - means) / spreads)

    frame = plain(features=3)
    found = search(frame, "selection=exhaustive", "model=lasso", "model.alpha=0.2")
    assert_scores(found, cv_scorer(frame, lasso), subsets_of(features(frame)), rtol=1e-4)


def test_the_minimum_norm_solution_is_refitted_where_it_predicts_differently(search):
    def shortest(X, y, weights, new):
        return new @ np.linalg.pinv(X, rcond=1e-10) @ y

    frame = awkward()[["near", "text", "x0", "y"]]
    found = search(frame, "selection=exhaustive", "model.aliased=min_norm")
    assert_scores(found, cv_scorer(frame, shortest), subsets_of(features(frame)))


def test_a_log_target_is_scored_on_the_log_scale(search):
    frame = plain(features=3)
    positive = frame.assign(y=np.exp(frame["y"]))
    found = search(positive, "selection=exhaustive", "features.target_transform=log")
    assert_scores(found, cv_scorer(frame), subsets_of(features(frame)))


def test_sparse_terms(search, monkeypatch):
    monkeypatch.setattr(encoder, "_LARGE_CELLS", 0)
    frame = plain(200, 2).assign(town=[f"t{row % 17}" for row in range(200)])
    found = search(frame, "selection=exhaustive")
    assert not isinstance(found.design.X, np.ndarray)
    assert_scores(found, cv_scorer(frame), subsets_of(features(frame)))


@pytest.mark.parametrize("kernel_terms", [600, 0])
def test_more_columns_than_rows(search, monkeypatch, kernel_terms):
    monkeypatch.setattr(enumeration, "_KERNEL_TERMS", kernel_terms)
    frame = plain(15, 30)
    found = search(frame, "selection=exhaustive", "selection.max_size=2")
    assert_scores(found, cv_scorer(frame), subsets_of(features(frame), max_size=2))


def test_near_copies_are_told_apart(search):
    frame = plain(features=2)
    step = np.random.RandomState(1).standard_normal(60)
    frame = frame.assign(x2=frame["x0"] + 1e-7 * step, y=frame["y"] + 5 * step)
    found = search(frame, "selection=exhaustive")
    assert {"x0", "x2"} <= set(found.chosen)
    assert_scores(found, cv_scorer(frame), subsets_of(features(frame)), rtol=1e-5)


@pytest.mark.parametrize("settings", [[], ["criterion=adj_r2"], ["max_size=5", "always=x4"]])
def test_the_running_distribution_agrees_with_the_stored_scores(search, monkeypatch, settings):
    frame, settings = plain(features=12), [f"selection.{setting}" for setting in settings]
    stored = search(frame, "selection=exhaustive", *settings)
    monkeypatch.setattr(exhaustive, "_STORED", 0)
    monkeypatch.setattr(enumeration, "_SUBTREE_SECONDS", 1e-5)
    running = search(frame, "selection=exhaustive", *settings)
    assert "all_subsets" not in running.tables
    assert running.summary == stored.summary
    assert_frame_equal(running.tables["subsets"], stored.tables["subsets"], rtol=1e-9)

    every = stored.tables["all_subsets"]
    expected = every.groupby("size")["score"].describe()
    spread = np.ptp(every["score"])
    for found, slack in (stored, 1e-9), (running, 0.02):
        sizes = found.tables["subset_sizes"].set_index("size")
        exact = ["count", "min", "max", "mean"]
        assert_allclose(sizes[exact], expected[exact], atol=1e-9)
        common = sizes["count"] > 200
        quartiles = sizes[["q25", "median", "q75"]][common]
        assert_allclose(quartiles, expected[["25%", "50%", "75%"]][common], atol=slack * spread)
        for size, low, high, count in found.tables["subset_histogram"].to_numpy()[::7]:
            scores = every["score"][every["size"] == size]
            assert scores.between(low + 1e-9, high - 1e-9).sum() <= count
            assert count <= scores.between(low - 1e-9, high + 1e-9).sum()
        for feature, mean_in, mean_out in found.tables["subset_features"].to_numpy():
            holds = np.array([feature in subset for subset in by_subset(every)])
            means = every["score"][holds].mean(), every["score"][~holds].mean()
            assert_allclose([mean_in, mean_out], means)

    sign = -1 if "adj_r2" in str(settings) else 1
    forward = search(frame, "selection=forward", *settings).tables["subsets"]["score"][0]
    rank = 1 + (sign * every["score"] < sign * forward - 1e-9).sum()
    assert f"ranks {rank:,} of {len(every):,}" in stored.summary["Forward search"]


def test_tables_do_not_depend_on_jobs_or_on_a_break(search, monkeypatch):
    monkeypatch.setattr(enumeration, "_SUBTREE_SECONDS", 1e-4)
    frame, journal = plain(features=17), {}
    first = search(frame, "selection=exhaustive", context=Context(checkpoints=journal))
    assert len(journal) > 4
    half = dict(list(journal.items())[::2])
    again = search(frame, "selection=exhaustive", context=Context(jobs=3, checkpoints=half))
    assert len(first.tables["subsets"]) > 100
    for name, table in first.tables.items():
        assert_frame_equal(again.tables[name], table, check_exact=True)
