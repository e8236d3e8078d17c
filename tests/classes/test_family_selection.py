"""Subset searches for classes and counts, held to brute force with statsmodels and scikit-learn."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

import foldwise
from foldwise.tabular.selection.base import Selection
from foldwise.tabular.selection.likelihood import additions
from tests.classes.examples import FORMULA, as_numbers, fact, kinds, run, score, table


def correlated(outcome, count, seed, rows=200):
    """Correlated numbers, of which half have some effect."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, count)) + random.normal(size=(rows, 1))
    eta = X @ (random.normal(0, 0.4, count) * (np.arange(count) % 2))
    y = random.logistic(eta) > 0 if outcome == "two" else random.poisson(np.exp(eta / 2))
    return pd.DataFrame(X).add_prefix("x").assign(y=y * 1)


def chosen(result):
    return set(filter(None, (result.subsets["features"].fillna("")[0]).split("|")))


def brute_force(frame, family, criterion):
    names, scores = list(frame.columns.drop("y")), {}
    terms = {name: pd.get_dummies(frame[[name]], drop_first=True).to_numpy(float) for name in names}
    for subset in (own for size in range(len(names) + 1) for own in combinations(names, size)):
        X = np.column_stack([np.ones(len(frame)), *(terms[name] for name in subset)])
        fit = sm.GLM(frame["y"].to_numpy(), X, family).fit(tol=1e-11)
        scores[subset] = fit.aic if criterion == "aic" else fit.bic_llf
    return scores


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("outcome", "criterion", "trouble"),
    [
        ("two", "bic", ""),
        ("poisson", "aic", ""),
        ("two", "aic", "levels"),
        ("poisson", "bic", "sum"),
    ],
)
def test_the_best_subset_is_that_of_brute_force(outcome, criterion, trouble):
    frame = correlated(outcome, 7, len(trouble))
    if trouble == "levels":  # One of which separates the classes.
        frame["x0"] = np.array(list("pqr"))[np.arange(200) % 3]
        frame.loc[:7, ["x0", "y"]] = "s", 1
    elif trouble == "sum":
        frame["x0"] = frame["x1"] + frame["x3"]
    family = sm.families.Binomial() if outcome == "two" else sm.families.Poisson()
    scores = brute_force(frame, family, criterion)
    given = "model=glm", "split=none", f"selection.criterion={criterion}"
    for settings, sizes in [
        (["selection=best_subset", "selection.every_size=false"], range(8)),
        (["selection=best_subset", "selection.max_size=2", "selection.every_size=false"], range(3)),
        (["selection=exhaustive"], range(8)),
        (["selection=best_subset"], range(8)),
    ]:
        result = run(frame, *given, *settings)
        best = min(value for subset, value in scores.items() if len(subset) in sizes)
        assert result.subsets["score"][0] == pytest.approx(best, abs=1e-4)
        assert scores[tuple(sorted(chosen(result)))] == pytest.approx(best, abs=1e-4)
    by_size = pd.Series(list(scores.values())).groupby(list(map(len, scores))).min()
    assert result.subsets.groupby("size")["score"].min().tolist() == pytest.approx(list(by_size))
    assert "proven the best" in fact(result, "Search score")


@pytest.mark.parametrize("seed", range(4))
def test_bounds_lose_nothing_that_scoring_every_subset_finds(seed):
    frame = correlated("two", 11, seed, rows=150)
    given = "split=none", "selection.criterion=aic", "selection.always=x2"
    bounded = run(frame, *given, "selection=best_subset", "selection.every_size=false")
    assert chosen(bounded) == chosen(run(frame, *given, "selection=exhaustive"))


def test_a_search_that_is_cut_short_says_so_and_replays():
    frame = correlated("two", 25, 0)
    result = run(frame, "selection=best_subset", "selection.time_limit=1e-9", "split=none")
    assert "not_proven" in kinds(result)
    assert not foldwise.reproduce(result.path, data=frame).differences


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_a_greedy_search_is_scikit_learns(direction):
    frame, folds = correlated("two", 6, 1), StratifiedKFold(shuffle=True, random_state=0)
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    peer = SequentialFeatureSelector(
        model, tol=1e-12, direction=direction, scoring="neg_log_loss", cv=folds
    )
    result = run(frame, f"selection={direction}", "split=none")
    assert chosen(result) == set(
        peer.fit(frame.drop(columns="y"), frame["y"]).get_feature_names_out()
    )
    tested = run(frame[[*sorted(chosen(result)), "y"]])
    assert result.subsets["score"][0] == pytest.approx(score(tested, "log_loss"), rel=1e-6)
    assert fact(result, "Search score").startswith("CV log loss")


@pytest.mark.parametrize("name", sorted(set(Selection.options()) - {"none"}))
@pytest.mark.parametrize(
    ("outcome", "settings"),
    [
        ("three", []),
        ("two", ["model=ridge"]),
        ("rate", ["dataset.exposure=years"]),
        ("gamma", ["model=glm"]),
        ("negative_binomial", ["model=glm", "model.family=negative_binomial"]),
    ],
)
def test_every_selection_finds_the_feature_that_matters(name, outcome, settings):
    frame = table(outcome, strength=0.8)
    result = run(frame, f"selection={name}", "split=holdout", *settings)
    assert "a" in set(result.coefficients["term"])
    main = result.metric_names[0]
    assert score(result, main) < score(result, main, "baseline")


def test_a_separated_subset_is_scored_as_the_model_would_fit_it():
    frame = table()
    frame.loc[:11, ["kind", "y"]] = "z", "yes"
    steps = run(frame, "selection=forward", "selection.patience=all", "split=none").steps
    assert steps["score"].iloc[-1] == pytest.approx(score(run(frame), "log_loss"), rel=1e-3)


@pytest.mark.parametrize("criterion", ["cv", "aic"])
@pytest.mark.parametrize(
    ("outcome", "settings"),
    [
        pytest.param("two", [], marks=pytest.mark.slow),
        ("two", ["dataset.weight=w"]),
        ("poisson", ["dataset.exposure=w"]),
    ],
)
def test_terms_added_all_at_once_score_as_they_do_alone(monkeypatch, outcome, settings, criterion):
    frame, random = correlated(outcome, 6, 2, rows=400), np.random.default_rng(0)
    frame = frame.assign(
        w=random.uniform(0.5, 2, 400),
        copy=frame["x1"],
        near=frame["x3"] + 1e-4 * random.normal(size=400),
        pure=1.0 * ((frame["y"] == 0) & (frame.index < 30)),
        tails=1e6 + random.lognormal(0, 2, 400),
        text=random.choice(list("pqr"), 400),
    )
    given = "model=glm", "selection=forward", "selection.patience=all", "split=none", *settings
    monkeypatch.setattr(additions, "_CELLS", 1)
    together = run(frame, *given, f"selection.criterion={criterion}").steps
    monkeypatch.setattr(additions.Additions, "suits", lambda likelihood: False)
    alone = run(frame, *given, f"selection.criterion={criterion}").steps
    assert together["taken"].equals(alone["taken"])
    assert together["score"].tolist() == pytest.approx(alone["score"].tolist(), rel=1e-5)


def test_p_values_are_wald_tests():
    frame = table()
    tests = run(frame, "selection=pvalue", "split=none").term_tests.set_index("term")["p_value"]
    fit = smf.logit(FORMULA, as_numbers(frame)).fit(disp=False)
    expected = fit.wald_test_terms(scalar=True).table["pvalue"]
    assert tests.tolist() == pytest.approx(expected[tests.index].tolist(), rel=1e-5)
