import pytest

import foldwise
from foldwise.data.generated.fifty_features import PLANTED
from tests.selection.twins import by_subset


def run(experiment, *overrides):
    return foldwise.run(experiment, ["split=none", "output.report=false", *overrides])


def test_boston(shared):
    result = run(None, "dataset=boston", "selection=exhaustive", f"data_dir={shared}")
    every = by_subset(result.all_subsets)
    full = set(max(every, key=len))
    best, second = list(by_subset(result.subsets))[:2]
    assert (full - set(best), full - set(second)) == ({"INDUS", "AGE"}, {"INDUS"})
    scores = [every[best], every[second], every[()]]
    assert scores == pytest.approx([23.76628195, 23.79699577, 84.57658175], abs=1e-8)
    steps = run(None, "dataset=boston", "selection=forward", f"data_dir={shared}").steps
    added = steps.query("taken and action == 'add'")["feature"]
    assert " ".join(added) == "LSTAT RM PTRATIO DIS NOX CHAS ZN B RAD TAX CRIM"


@pytest.mark.parametrize(
    ("name", "seven", "rss"),
    [
        ("best_subset", "Hits|Walks|CAtBat|CHits|CHmRun|Division|PutOuts", 25906547.50),
        ("exhaustive", "Hits|Walks|CAtBat|CHits|CHmRun|Division|PutOuts", 25906547.50),
        ("forward", "AtBat|Hits|Walks|CRBI|CWalks|Division|PutOuts", 25954217.08),
        ("backward", "AtBat|Hits|Walks|CRuns|CWalks|Division|PutOuts", 25933487.45),
    ],
)
def test_hitters(shared, name, seven, rss):
    patience = ["selection.patience=all"] * name.endswith("ward")
    settings = f"selection={name}", "selection.criterion=bic", *patience
    table = run("hitters-subsets", f"data_dir={shared}", *settings).subsets
    row = table[table["size"] == 7].iloc[0]
    assert (row["features"], row["rss"]) == (seven, pytest.approx(rss, abs=0.01))
    if name != "backward":
        assert table["features"][0] == "AtBat|Hits|Walks|CRBI|Division|PutOuts"
        assert table["rss"][0] == pytest.approx(26194903.93, abs=0.01)


def test_the_planted_features_are_found():
    assert run("fifty-features").subsets["features"][0] == "|".join(PLANTED)


def test_forward_search_misses_the_best_of_the_diabetes_subsets():
    every, picked = run("subset-search").all_subsets, run("subset-search", "selection=forward")
    assert len(every) == 1024
    assert (every["score"] < picked.subsets["score"][0] - 1e-6).sum() == 7
