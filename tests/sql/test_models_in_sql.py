"""Each model and feature step gives the same predictions in the three engines as in `predict`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.tabular.learners import portfolio
from foldwise.tabular.learners.stopping import Schedule
from tests.tabular.samples import shops

TESTS = Path(__file__).parents[1]
TARGETS = ["price", "sold", "grade", "visits"]


def homes(count, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": random.uniform(40, 200, count).round(1),
            "age": random.uniform(1, 80, count),
            "weeks": random.integers(1, 9, count),
            "district": random.choice(["east", "north", "south", "west", "Öst"], count),
            "state": random.choice(["poor", "fair", "good"], count),
            "listed": pd.Timestamp("2019-01-01")
            + pd.to_timedelta(random.integers(0, 900 + 600 * seed, count), "D"),
        }
    )
    score = frame["area"] / 50 - np.sqrt(frame["age"]) / 3 + frame["district"].isin(["east", "Öst"])
    score += random.normal(size=count) / 2 + frame["listed"].dt.year - 2020
    frame["price"] = 100 * np.exp(score / 3)
    frame["sold"] = np.where(score > 0.5, "yes", "no")
    frame["grade"] = np.array(["low", "mid", "high"])[np.digitize(score, [0, 1])]
    frame["visits"] = random.binomial(frame["weeks"], 1 / (1 + np.exp(-score)))
    frame.loc[score.nlargest(count // 8).index[::2], "age"] = np.nan
    return frame


def new_homes():
    frame = homes(80, 1).drop(columns=TARGETS)
    for start, name in enumerate(["area", "district", "state", "listed"]):
        frame.loc[start::19, name] = None
    frame.loc[5:9, "district"] = ["nowhere", " EAST ", "öst", "", "nowhere"]
    frame.loc[9:11, "state"] = ["ruined", "Good", "ruined"]
    frame.loc[12:15, "area"] = [1e6, -1e6, 0, np.inf]
    frame.loc[16, "weeks"] = 0
    return frame


UNDATED = "features.include=[area,age,district,state]"
FOREST = "model=random_forest model.n_estimators=5 model.min_samples_leaf=4"
BOOSTING = "model=gradient_boosting model.max_leaf_nodes=5 model.min_samples_leaf=5"
CASES = [
    "price model=ols",
    "price model=mean",
    f"price model=ridge features.degree=3 features.scale=standard {UNDATED}",
    "price model=lasso features.target_transform=log features.log1p=[area] features.impute=mean",
    "price features.terms=[log(area),spline(age)*state,district*state,weeks^2,area:district]",
    "price features.unseen=reference features.categorical=[weeks] selection=forward",
    "price model.absorb=[district] features.ordered=[{column:state,levels:[poor,fair,good]}]",
    f"price model=glm model.family=gamma model.link=inverse {UNDATED}",
    f"price model=gam features.target_transform=log1p {UNDATED}",
    f"price {FOREST} dataset.time=listed split=time",
    f"price {BOOSTING} model.max_iter=130 model.learning_rate=0.03 {UNDATED}",
    f"price model._target_=sklearn.tree.DecisionTreeRegressor model.max_depth=6 {UNDATED}",
    "sold model=logistic decision.calibration=isotonic decision.threshold=0.3",
    f"sold model=glm model.link=probit features.target_encode=[district] {UNDATED}",
    f"sold {FOREST} decision.calibration=sigmoid decision.metric=f1 {UNDATED}",
    f"sold {BOOSTING} model.max_iter=8 dataset.time=listed split=time features.drop=[state]",
    f"grade model=gam features.target_encode=[state] decision.calibration=sigmoid {UNDATED}",
    f"grade model=ordinal model.levels=[low,mid,high] {UNDATED}",
    f"grade model=sgd {UNDATED}",
    f"grade {FOREST} {UNDATED}",
    f"grade {BOOSTING} model.max_iter=6 {UNDATED}",
    f"visits model=glm dataset.exposure=weeks {UNDATED}",
    f"visits model=glm model.link=cloglog dataset.trials=weeks {UNDATED}",
]


@pytest.mark.parametrize("case", CASES)
def test_the_query_predicts_as_the_run_does(fit, agrees, case):
    target, *overrides = case.split()
    frame = homes(300, 0).drop(columns=[name for name in TARGETS if name != target])
    expected = agrees(fit(frame, target, *overrides), new_homes())
    assert expected["predicted"].notna().mean() > 0.9


@pytest.mark.parametrize(
    "model", [f"{BOOSTING} model.max_iter=30", "model=auto model.effort=quick"]
)
def test_the_effects_of_many_levels_are_exported(fit, agrees, monkeypatch, model):
    monkeypatch.setattr(portfolio, "kernel_members", lambda *given: [])
    monkeypatch.setitem(portfolio._SCHEDULES, "quick", Schedule(10, 0.3))
    frame = shops(1200, 120, slopes=0.7)[0]
    frame["y"] += frame["x"] * frame["z"]  # This leaves something for the trees to learn.
    new = shops(200, 130, seed=1)[0].drop(columns="y")
    new.loc[:3, "shop"], new.loc[4:5, "x"] = [None, "SHOP 7", "shop 7", ""], [1e3, -1e3]
    agrees(fit(frame, "y", *model.split()), new)


@pytest.mark.parametrize(
    "folder",
    [
        *(f"format1/{name}" for name in ("ols", "tuned", "models/0", "models/1")),
        *(f"format2/{name}" for name in ("absorbed", "auto", "classes", "counts")),
        *(f"format2/models/{number}" for number in range(3)),
    ],
)
def test_a_run_of_an_earlier_release_is_exported(execute, folder):
    run, file = foldwise.load(TESTS / folder), TESTS / folder.split("/")[0] / "new_homes.csv"
    if folder.startswith("format1"):
        rows = pd.read_csv(file, sep=";", decimal=",")
    else:
        rows = pd.read_csv(file, dtype=str)
    found, expected = execute("sqlite", run.to_sql("sqlite"), rows), run.predict(file)
    name = found.columns[-1]
    np.testing.assert_allclose(found[name].astype(float), expected[name], 1e-6)
