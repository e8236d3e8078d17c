"""`dataset.group`, `time`, `frequency` and `trials`, and the rows that are found to repeat."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import foldwise
from foldwise.cli.main import main
from foldwise.core.errors import InputError
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import Dataset
from foldwise.data.subjects import find_subjects
from foldwise.store.migrations.format2 import FromFormat2

FOREST = "model=random_forest", "model.n_estimators=15"


def run(frame, *overrides):
    return foldwise.run(None, ["dataset.target=y", "output.report=false", *overrides], data=frame)


def score(result, metric, predictor="model"):
    return result.metrics.set_index(["predictor", "part", "metric"])["value"][
        predictor, "test", metric
    ]


def kinds(result):
    return set(result.findings["kind"])


def subjects_in(frame):
    return find_subjects(
        Cleaned(
            frame.astype(dict.fromkeys(frame.select_dtypes("number"), float)), Dataset(target="y")
        )
    )


def people(count=80, visits=5, seed=0, decimals=1):
    """The target is a coin toss for each person, and only `marker` changes between visits."""
    random = np.random.default_rng(seed)
    measures = random.normal([50, 170, 75, 200], [15, 10, 14, 35], (count, 4)).round(decimals)
    frame = pd.DataFrame(measures, columns=["age", "height", "weight", "cholesterol"])
    frame = frame.assign(y=random.choice(["no", "yes"], count)).loc[np.arange(count).repeat(visits)]
    frame["marker"] = random.normal(size=len(frame))
    return frame.sample(frac=1, random_state=seed).reset_index(names="person_number")


def daily(days=300, seed=0):
    random, dates = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=days)
    mean = 100 + 0.5 * np.arange(days) + 20 * (dates.day_of_week > 4)
    frame = pd.DataFrame({"date": dates, "x": random.normal(size=days)})
    return frame.assign(y=mean + random.normal(0, 2, days)), mean


def test_the_keys_and_the_split_column_say_the_same():
    grouped = people(30).rename(columns={"person_number": "who"})
    for frame, kind, column in (grouped, "group", "who"), (daily()[0], "time", "date"):
        by_key = run(frame, f"dataset.{kind}={column}")
        by_split = run(frame, f"split={kind}", f"split.column={column}")
        assert by_key.config["split"]["name"] == kind
        for table in "predictions", "metrics", "coefficients":
            pd.testing.assert_frame_equal(getattr(by_key, table), getattr(by_split, table))


def test_inner_folds_keep_groups_together_under_any_split():
    frame = people(40)
    frame["y"] = frame["y"].eq("yes") + 0.01 * frame["marker"]
    frame = pd.concat(
        [frame, pd.get_dummies(frame["person_number"], prefix="p", dtype=float)], axis=1
    )
    settings = "model=ridge", "split=none", "features.drop=person_number"
    shuffled = run(frame, *settings).coefficients.set_index("term")["estimate"]
    grouped = run(frame, *settings, "dataset.group=person_number").coefficients.set_index("term")
    # Memorising people helps only if they are on both sides of an inner fold.
    assert (
        grouped["estimate"].filter(like="p_").abs().max()
        < shuffled.filter(like="p_").abs().max() / 3
    )


def test_few_times_or_groups_make_fewer_folds():
    frame = daily(90)[0].assign(wave=np.arange(90) // 30).drop(columns="date")
    assert run(frame, "dataset.time=wave").predictions["fold"].max() == 2
    assert run(frame, "dataset.group=wave").predictions["fold"].max() == 3


@pytest.mark.parametrize("model", ["logistic", "ridge"])
def test_frequencies_give_the_results_of_the_expanded_table(model):
    random = np.random.default_rng(0)
    counted = pd.DataFrame({"a": list("pqr") * 4, "x": np.arange(12) // 6, "y": list("nnnyyy") * 2})
    counted["n"] = [0, *random.integers(5, 60, 11)]
    expanded = counted.loc[counted.index.repeat(counted["n"])].drop(columns="n")
    ours = run(counted, "dataset.frequency=n", f"model={model}")
    theirs = run(expanded.reset_index(drop=True), f"model={model}")
    for table in "predictions", "metrics", "coefficients", "folds":
        pd.testing.assert_frame_equal(getattr(ours, table), getattr(theirs, table))


def test_counts_given_as_weights_lead_the_findings_that_they_cause(tmp_path, capsys):
    counted = pd.DataFrame({"x": np.arange(20) // 2, "y": list("ny") * 10})
    counted["n"] = np.where(counted["y"] == "y", 10 + 9 * counted["x"], 50)
    counted.to_csv(path := tmp_path / "counted.csv", index=False)
    settings = f"dataset.path={path}", "dataset.target=y", "dataset.weight=n"
    main(["run", *settings, "output.report=false", f"output.dir={tmp_path / 'run'}"])
    first, rest = capsys.readouterr().out.partition("Findings\n")[2].split("\n  - ", 1)
    assert "dataset.frequency=n" in first
    assert "Do not rely" in " ".join(rest.split())


def batches(seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.normal(size=60), "n": random.integers(5, 80, 60)})
    return frame.assign(y=random.binomial(frame["n"], 1 / (1 + np.exp(0.5 - frame["x"]))))


def test_trials_give_the_binomial_model():
    frame = batches()
    result = run(frame, "dataset.trials=n", "model.errors=classic")
    outcomes = np.column_stack([frame["y"], frame["n"] - frame["y"]])
    peer = sm.GLM(outcomes, sm.add_constant(frame["x"]), sm.families.Binomial()).fit(tol=1e-12)
    np.testing.assert_allclose(result.coefficients["estimate"], peer.params, rtol=1e-6)
    np.testing.assert_allclose(result.coefficients["std_error"], peer.bse, rtol=1e-5)
    fit = result.table("fit").set_index("statistic")["value"]
    np.testing.assert_allclose(fit[["deviance", "aic"]], [peer.deviance, peer.aic], rtol=1e-6)
    predicted = result.predict(frame[["x"]])["predicted"]
    np.testing.assert_allclose(predicted, peer.fittedvalues, rtol=1e-6)


@pytest.mark.parametrize("model", [("model=logistic",), ("model=lasso",), ("model=gam",), FOREST])
def test_other_models_take_trials(model):
    result = run(batches(), "dataset.trials=n", "split=holdout", *model)
    assert score(result, "deviance") < score(result, "deviance", "baseline") / 2


@pytest.mark.parametrize(
    ("change", "setting", "expected"),
    [
        ({"n": 1.5}, "dataset.frequency=n", "must hold whole numbers"),
        ({"n": 1e9}, "dataset.frequency=n", "limits.expanded_rows"),
        ({"n": 3}, "dataset.trials=n", "cannot outnumber"),
        ({"y": lambda f: f.y / f.n}, "dataset.trials=n", "not be their share"),
        ({}, "model=glm model.family=binomial dataset.exposure=n", "as dataset.trials"),
        ({"t": "soon"}, "dataset.time=t", "dataset.time 't' holds text"),
        ({"t": lambda f: f.x.mask(f.x > 1)}, "dataset.time=t", "dataset.time 't' has"),
        ({}, "dataset.group=y", "both name 'y'"),
        ({}, "split=group split.find=true", "found no repeated subjects"),
    ],
)
def test_bad_descriptions_are_refused(change, setting, expected):
    with pytest.raises(InputError, match=expected):
        run(batches().assign(**change), *setting.split())


@pytest.mark.parametrize("model", [("model=ols",), FOREST, ("model=gam",)])
def test_every_model_carries_the_trend_and_the_week_forward(model):
    frame, mean = daily(330)
    result = run(frame[:300], "dataset.time=date", *model)
    future = result.predict(frame[300:])
    assert np.abs(future["predicted"] - mean[300:]).mean() < 3
    assert not future["note"].str.contains("date").any()
    assert score(result, "rmse") < 5


def test_trees_carry_forward_growth_in_counts_and_in_odds():
    random, t = np.random.default_rng(0), np.arange(1000)
    counts = pd.DataFrame({"t": t, "y": random.poisson(20 * np.exp(t / 400))})
    settings = "dataset.time=t", "split=none", *FOREST, "model.min_samples_leaf=50"
    result = run(counts, *settings, "model.family=poisson")
    predicted = result.predict(pd.DataFrame({"t": [1400]}))["predicted"][0]
    assert predicted == pytest.approx(20 * np.exp(3.5), rel=0.1)
    events = pd.DataFrame({"t": t, "y": (random.logistic(size=1000) < t / 300 - 3.3).astype(int)})
    predicted = run(events, *settings).predict(pd.DataFrame({"t": [1600]}))["p_1"][0]
    assert predicted == pytest.approx(1 / (1 + np.exp(3.3 - 1600 / 300)), abs=0.08)


@pytest.mark.parametrize(("slope", "swing"), [(1.5, 25), (6, 0)])
def test_short_early_folds_do_not_confuse_the_season_and_the_trend(slope, swing):
    random, t = np.random.default_rng(0), np.arange(60).repeat(3)
    months = pd.date_range("2019-01-01", periods=60, freq="MS").repeat(3)
    y = np.tile([100, 300, 900], 60) + slope * t + swing * np.sin(t * np.pi / 6 + 0.5)
    frame = pd.DataFrame(
        {"month": months, "store": [1, 2, 3] * 60, "y": y + random.normal(0, 3, 180)}
    )
    result = run(frame, "dataset.time=month", "dataset.group=store")
    assert score(result, "rmse") < (15 if swing else 8)
    # The baseline is each store's latest value.
    first = result.predictions.query("fold == 5").iloc[0]
    assert first["baseline"] == pytest.approx(frame["y"][first["row"] - 4])


def test_the_baseline_follows_series_that_a_text_column_names():
    random, t = np.random.default_rng(0), np.arange(30).repeat(3)
    y = np.tile([100, 300, 900], 30) + 5 * t + random.normal(size=90)
    frame = pd.DataFrame({"t": t, "rain": random.choice(list("xyz"), 90), "y": y})
    rows = run(frame.assign(store=list("abc") * 30), "dataset.time=t").predictions
    first = rows.query("fold == 5")[:3]
    assert first["baseline"].tolist() == pytest.approx(y[first["row"] - 4])


def test_the_baseline_can_stay_the_mean():
    frame = daily(60)[0]
    first = run(frame, "dataset.time=date", "dataset.naive_baseline=false").predictions.iloc[0]
    assert first["baseline"] == pytest.approx(frame["y"][:10].mean())


def test_timed_clicks_are_not_shuffled():
    random = np.random.default_rng(0)
    clicks = pd.DataFrame(random.integers(30, size=(400, 2)), columns=["user", "item"])
    clicks["timestamp"] = np.arange(400)
    settings = ["dataset.user=user", "dataset.item=item", "model=ease", "output.report=false"]
    assert foldwise.run(None, settings, data=clicks).config["split"]["name"] == "cutoff"
    untimed = foldwise.run(None, settings, data=clicks[["user", "item"]])
    assert untimed.config["split"]["name"] == "kfold"


def test_people_without_an_id_get_an_honest_score():
    frame = people().drop(columns="person_number")
    honest, shuffled = run(frame, *FOREST), run(frame, *FOREST, "split=kfold")
    assert score(honest, "auc") < 0.7 < 0.95 < score(shuffled, "auc")
    assert "twins" in kinds(honest) & kinds(shuffled)


@pytest.mark.parametrize(
    ("count", "visits", "decimals"),
    [(30, 40, 0), (80, 5, 1), (150, 2, 0), (5000, 3, 0), (20_000, 4, 1)],
)
def test_the_subjects_that_are_found_are_the_people(count, visits, decimals):
    frame = people(count, visits, count, decimals)
    found = subjects_in(frame.drop(columns="person_number"))
    assert pd.Series(found.numbers).groupby(frame["person_number"]).nunique().max() == 1
    assert found.numbers.max() + 1 > 0.85 * count


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_are_equal_by_chance_are_not_subjects(seed):
    random, size = np.random.default_rng(seed), 800
    days, kind = (
        random.choice([365] * 60 + [*range(30, 360, 30)], size),
        random.integers(4, size=size),
    )
    policies = pd.DataFrame({"kind": kind, "private": kind < 2, "days": days, "years": days / 365})
    policies = policies.assign(bonus=random.integers(15, size=size), y=random.poisson(0.2, size))
    policies = policies.assign(months=days // 30, high=policies["bonus"] > 7, van=kind == 3)
    assert subjects_in(policies.astype(float)) is None
    height, weight = random.normal([170, 75], [9, 12], (size, 2)).round().T
    bodies = pd.DataFrame({"height": height, "weight": weight, "bmi": weight / height**2})
    assert subjects_in(bodies.assign(y=bodies["bmi"] + random.normal(0, 1e-5, size))) is None
    party = random.integers(2, size=(size, 1))
    votes = pd.DataFrame(party ^ (random.random((size, 16)) < 0.1)).add_prefix("vote")
    assert subjects_in(votes.assign(y=party)) is None


def test_known_subjects_under_a_time_split_are_no_finding():
    frame = people(40).rename(columns={"person_number": "customer_id"})
    frame["month"] = frame.groupby("customer_id").cumcount()
    assert "twins" not in kinds(run(frame, "dataset.time=month", "dataset.id=customer_id"))


def test_a_censored_time_and_a_ratio_with_a_zero_are_found():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"time": random.exponential(500, 100), "status": random.integers(2, size=100)}
    )
    assert "censored" in kinds(run(frame, "dataset.target=time"))
    towns = pd.DataFrame({"people": random.integers(50, 900, 100), "y": frame["time"].round(1)})
    towns.loc[3, "y"] = 0
    assert "leak" in kinds(run(towns.assign(per_head=(towns["y"] / towns["people"]).round(4))))


@pytest.mark.parametrize(("named", "dropped"), [([], ["month"]), (["month"], [])])
def test_the_time_stays_out_of_the_features_of_a_format_2_folder(named, dropped):
    features = {"drop": [], "categorical": named, "date_parts": ["year", "month"]}
    config = {"split": {"name": "time", "column": "month"}, "features": features}
    assert FromFormat2().config(config)["features"]["drop"] == dropped
