"""No selection keeps a power or an interaction without its parts."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from foldwise.core.errors import InputError
from foldwise.tabular.selection.base import Selection

TERMS = "features.terms=[a*b, a^2, a^2:b, kind*c, d, kind:d]"
PARTS = {
    "a": "", "b": "", "a:b": "a b", "a^2": "a", "a^2:b": "a b a:b a^2", "kind": "", "c": "",
    "kind:c": "kind c", "d": "", "kind:d": "kind d",
}  # fmt: skip


def products(seed):
    """The target depends on products whose parts do little or nothing alone."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(150, 4)), columns=list("abcd"))
    frame["kind"] = random.choice(list("pqr"[: 2 + seed % 2]), len(frame))
    by_kind = frame["c"] * np.where(frame["kind"] == "p", 1, -1)
    return frame.assign(
        y=frame.eval("a * b + 0.2 * a**2 + 0.3 * d") + by_kind + random.normal(size=150)
    )


def is_allowed(subset):
    return all(set(PARTS[feature].split()) <= set(subset) for feature in subset)


def bic_of_allowed(frame):
    subsets = (s for size in range(11) for s in combinations(PARTS, size) if is_allowed(s))
    formulas = {s: " + ".join(["1", *s]).replace("a^2", "I(a**2)") for s in subsets}
    return pd.Series(
        {"|".join(s): smf.ols(f"y ~ {f}", frame).fit().bic for s, f in formulas.items()}
    )


@pytest.mark.parametrize("name", sorted(set(Selection.options()) - {"none"}))
@pytest.mark.parametrize("model", ["ols", "ridge"])
def test_every_subset_that_a_selection_weighs_has_its_parts(search, name, model):
    patience = ["selection.patience=all"] if name in ("forward", "stepwise") else []
    found = search(products(1), TERMS, f"selection={name}", f"model={model}", *patience)
    assert is_allowed(found.chosen) and {"a:b", "kind:c"} <= set(found.chosen)
    for features in found.tables["subsets"]["features"] if name != "pvalue" else ():
        assert is_allowed(features.split("|") if features else ())


@pytest.mark.parametrize("seed", [0, 1])
def test_the_exact_searches_agree_with_refitting_every_allowed_subset(search, seed):
    expected = bic_of_allowed(products(seed))
    every = search(products(seed), TERMS, "selection=exhaustive", "selection.criterion=bic")
    scores = every.tables["all_subsets"].set_index("features")["score"]
    assert_allclose(scores.sort_index(), expected.sort_index())
    assert f"all {len(expected)} subsets" in every.summary["Search score"]
    holding = [expected[[f in name.split("|") for name in expected.index]].mean() for f in PARTS]
    assert_allclose(every.tables["subset_features"]["mean_in"], holding)
    for sizes in "false", "true":
        best = search(
            products(seed), TERMS, "selection=best_subset", f"selection.every_size={sizes}"
        )
        assert "|".join(best.chosen) == expected.idxmin()
    assert list(best.tables["subsets"]["size"].drop_duplicates().sort_values()) == list(range(11))


@pytest.mark.parametrize("seed", range(4))
def test_bounds_and_enumeration_agree_on_polynomials(search, seed):
    same = products(seed).drop(columns="kind"), "features.degree=2", "selection.criterion=aic"
    both = (
        search(*same, f"selection={name}").tables["subsets"]
        for name in ("exhaustive", "best_subset")
    )
    assert_allclose(*(table.groupby("size")["score"].min() for table in both))


@pytest.mark.parametrize("name", ["forward", "stepwise"])
@pytest.mark.parametrize("model", ["ols", "glm"])
def test_a_greedy_search_finds_products_whose_parts_do_nothing(search, name, model):
    frame = products(0).drop(columns="kind")
    frame["y"] = frame.eval("3 * a * b + 2 * c**2") + np.random.default_rng(1).normal(size=150)
    settings = frame, "features.degree=2", f"model={model}", "selection.criterion=bic"
    found, every = (search(*settings, f"selection={own}") for own in (name, "exhaustive"))
    assert set(found.chosen) >= {"a", "b", "a:b", "c", "c^2"}
    scores = every.tables["all_subsets"].set_index("features")["score"]
    assert_allclose(found.tables["subsets"]["score"], scores[found.tables["subsets"]["features"]])
    limited = search(*settings, f"selection={name}", "selection.max_size=4")
    assert limited.tables["steps"]["size"].max() <= 4


def test_always_brings_the_parts_along(search):
    settings = products(0), TERMS, "selection=forward", "selection.always=[kind:d]"
    assert {"kind", "d", "kind:d"} <= set(search(*settings).chosen)
    with pytest.raises(InputError, match="with their parts"):
        search(*settings, "selection.max_size=2")


def test_a_part_is_tested_once_its_product_has_gone(search):
    found = search(products(0).eval("y = d + a"), "features.terms=[b*d]", "selection=pvalue")
    tests = found.tables["term_tests"].set_index("term")["dropped_in_pass"]
    assert found.chosen == ("d",) and (tests["b:d"], tests["b"]) == (1, 2)
