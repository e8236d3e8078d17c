import numpy as np
import pandas as pd
import pytest

import foldwise


def clean(size=200, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(1, 9, (size, 3)), columns=["a", "b", "c"])
    return frame.assign(
        kind=random.choice(list("xyz"), size), y=frame["a"] + random.normal(9, 1, size)
    )


def findings(frame, *overrides):
    run = foldwise.run(
        overrides=["dataset.target=y", "output.report=false", *overrides], data=frame
    )
    return dict(zip(run.findings["kind"], run.findings["message"], strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_clean_data_gets_none(seed):
    assert findings(clean(40 + 30 * seed, seed)) == {}


def test_coarse_columns_repeat_by_chance():
    frame = clean(500)
    assert "twins" not in findings(frame[["a", "kind", "y"]].round())


@pytest.mark.parametrize(
    ("change", "kind", "expected"),
    [
        (lambda f: f.assign(y=f.a + 2 * f.c), "leak", "linear function of a, c,"),
        (lambda f: f.assign(y=f.a * f.b), "leak", "product or ratio of a, b,"),
        (lambda f: f.assign(log=np.log(f.y)), "leak", "function of log,"),
        (lambda f: f.assign(copy=f.y.round(1)), "leak", "all but equal to copy"),
        (
            lambda f: f.assign(y=f.y.round(), grade="g" + f.y.round().astype(str)),
            "leak",
            "level of grade",
        ),
        (lambda f: f.assign(tax=(0.2 * f.y).round(2)), "leak", "linear function of tax,"),
        (lambda f: f.assign(k=(f.y / 1000).round(4)), "leak", "linear function of k,"),
        (lambda f: f.assign(k=(f.y * 70 / 25).round() * 25), "leak", "linear function of k,"),
        (lambda f: f.assign(log=np.log(f.y).round(2)), "leak", "function of log,"),
        (lambda f: f.assign(cp=f.y.mask(f.index % 10 < 7)), "leak", "equal to cp,"),
        (lambda f: f.assign(cp=3 * f.y.mask(f.index % 10 == 0, 0)), "leak", "function of cp,"),
        (lambda f: f.assign(r=(f.y - f.b).mask(f.index % 5 == 0)), "leak", "function of b, r,"),
        (lambda f: f.assign(r=(f.y - f.b).mask(f.index == 9, 1e6)), "leak", "function of b, r,"),
        (lambda f: f.assign(y=(f.a + f.b).mask(f.index == 9, 1e4)), "leak", "function of a, b,"),
        (lambda f: f.assign(r=(f.y / f.b).round(2)), "leak", "ratio of b, r,"),
        (lambda f: pd.concat([f, f[:40]]), "twins", "40 of 240 rows are copies of earlier rows"),
        (lambda f: f.assign(n=range(len(f))), "row_number", "n: a row number"),
        (lambda f: f.assign(k=1), "constant", "k: the same in every row"),
        (lambda f: f.assign(y=f.y - f.a), "no_better_than_baseline", "baseline"),
        (lambda f: f.assign(y=f.y.mask(f.index == 0, 0)), "undefined_metric", "0 in 1 row"),
        (lambda f: f.assign(a=f.a.mask(f.index == 4, 500)), "extrapolation", "row 5 in a"),
    ],
)
def test_each_flaw_is_named(change, kind, expected):
    assert expected in findings(change(clean()))[kind]


def test_an_entity_on_both_sides_until_it_is_grouped():
    visits = pd.concat([clean(50).assign(patient_id=range(50))] * 4, ignore_index=True)
    visits[["b", "y"]] += np.random.default_rng(1).normal(0, 0.1, (200, 2))
    assert "split=group split.column=patient_id" in findings(visits)["twins"]
    assert "share their 'patient_id' with a training" in findings(visits, "split=kfold")["twins"]
    assert "twins" not in findings(visits, "split=group", "split.column=patient_id")


def test_a_model_that_recognises_its_subjects_is_not_excused():
    visits = pd.concat([clean(200).assign(patient_id=range(200))] * 2, ignore_index=True)[:260]
    visits[["b", "y"]] += np.random.default_rng(1).normal(0, 0.1, (260, 2))
    nearest = "model._target_=sklearn.neighbors.KNeighborsRegressor", "model.n_neighbors=1"
    assert "do not seem to flatter" not in findings(visits, "split=kfold", *nearest)["twins"]


def test_more_terms_than_rows_overfit():
    found = findings(clean(40), "features.degree=5")
    assert "57 terms for 40 training rows" in found["more_terms_than_rows"]
    assert "leak" not in found
    noise = pd.DataFrame(np.random.default_rng(2).normal(size=(200, 90))).add_prefix("n")
    assert "overfit" in findings(pd.concat([clean(), noise], axis=1))


def test_the_leak_in_bike_sharing(shared):
    run = foldwise.run(
        overrides=[
            f"dataset.path={shared}/bike-sharing/hour.csv",
            "dataset.target=cnt",
            "output.report=false",
        ]
    )
    found = run.findings.set_index("kind")["message"]
    assert "casual, registered," in found["leak"]
    assert "instant" in found["row_number"]


def test_the_classic_play_store_recipe(shared):
    run = foldwise.run("playstore-classic", [f"data_dir={shared}", "output.report=false"])
    assert (
        "368 of 2,664 test rows share their 'App'"
        in run.findings.set_index("kind")["message"]["twins"]
    )


def test_a_column_that_is_mostly_gaps():
    frame = clean()
    frame.loc[40:, "b"] = np.nan
    assert "b (80%)" in findings(frame)["mostly_gaps"]


def test_rules_that_pick_among_the_rows_of_a_test_file():
    test = clean(seed=1)
    test.to_csv("test.csv", index=False)
    found = findings(clean(), "dataset.test_path=test.csv", "cleaning.rules=[{keep: b < 8}]")
    assert f"{(test['b'] >= 8).sum()} rows of test.csv" in found["test_rows_dropped"]


@pytest.mark.parametrize("seed", range(5))
def test_a_close_fit_is_no_leak(seed):
    frame, noise = clean(150, seed).round(2), np.random.default_rng(seed).normal(size=150)
    assert "leak" not in findings(frame.assign(y=3 * frame["a"] + 0.1 * noise))
    counts = frame.assign(a=frame["a"].round())
    assert "leak" not in findings(counts.assign(y=30 * counts["a"] + frame["b"] + noise))
    claims = (frame["a"] > 8.8) * frame["b"]
    assert "leak" not in findings(frame.assign(y=claims, filed=claims.gt(0) * frame["c"]))


@pytest.mark.parametrize("split", ["kfold", "none"])
def test_a_model_that_has_collapsed_to_the_mean(split):
    for model in ["model=lasso", "model.alpha=1000"], ["model=ridge", "model.alpha=1e9"]:
        assert "collapsed" in findings(clean(), *model, f"split={split}")
    assert findings(clean(), "model=mean", f"split={split}") == {}


def test_one_huge_value_that_is_well_predicted_is_still_a_gain():
    frame = clean()
    frame.loc[0, ["a", "y"]] = 500, 509
    assert "no_better_than_baseline" not in findings(frame)


def over_time(drift, seed=0):
    """Daily rows, with a level that wanders by `drift` a day and a column that follows time."""
    frame, random = clean(400, seed), np.random.default_rng(seed)
    frame["y"] += np.cumsum(random.normal(0.2 * drift, drift, 400))
    return frame.assign(day=pd.date_range("2020-01-01", periods=400), b=np.arange(400) ** 0.5)


BOOSTING = "model=gradient_boosting", "model.max_iter=30"
FORWARD = "split=time", "split.column=day"


def test_change_over_time_is_not_called_noise():
    found = findings(over_time(1), *BOOSTING, *FORWARD)
    assert "changes over time" in found["drift"] and "overfit" not in found
    noise = pd.DataFrame(np.random.default_rng(2).normal(size=(400, 55))).add_prefix("n")
    found = findings(pd.concat([over_time(0), noise], axis=1), *FORWARD, "features.drop=day")
    assert "overfit" in found and "drift" not in found


def test_shuffled_folds_on_rows_in_time_order():
    assert "dataset.time=day split=time" in findings(over_time(1), *BOOSTING)["time_order"]
    numbered = over_time(1)[::-1].assign(day=np.arange(400)[::-1] // 2)
    assert "time_order" in findings(numbered, *BOOSTING)
    assert not any("time_order" in findings(over_time(0, seed)) for seed in range(5))
