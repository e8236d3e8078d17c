import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import foldwise
from foldwise.execution.evaluation import evaluate


def value(run, metric, predictor="model", part="test"):
    return run.metrics.set_index(["predictor", "part", "metric"])["value"][predictor, part, metric]


def test_out_of_fold_predictions_are_a_pipelines(houses):
    frame = pd.read_csv("houses.csv")
    frame.loc[::13, "district"] = None
    frame.to_csv("houses.csv", index=False)
    encode = make_column_transformer(
        (SimpleImputer(strategy="median"), ["area", "age", "noise"]),
        (OneHotEncoder(drop="first"), ["district"]),
    )
    folds = KFold(5, shuffle=True, random_state=3)
    expected = cross_val_predict(
        make_pipeline(encode, LinearRegression()), frame, frame["price"], cv=folds
    )
    run = foldwise.run(overrides=[*houses, "seed=3"])
    assert run.predictions["row"].tolist() == list(range(1, 121))
    assert_allclose(run.predictions["predicted"], expected, rtol=1e-8)
    assert value(run, "rmse") == pytest.approx(np.sqrt(np.mean((frame["price"] - expected) ** 2)))
    by_fold = run.folds.query("predictor == 'baseline' and part == 'test' and metric == 'mae'")
    price = frame["price"].to_numpy()
    assert_allclose(
        by_fold["value"], [np.abs(price[b] - price[a].mean()).mean() for a, b in folds.split(price)]
    )


def test_the_folder_holds_what_is_promised(houses):
    run = foldwise.run(overrides=houses)
    names = {path.name for path in run.path.iterdir()}
    tables = (
        "metrics",
        "folds",
        "predictions",
        "cleaning",
        "dropped",
        "findings",
        "coefficients",
        "fit",
    )
    assert names >= {
        "config.yaml",
        "manifest.json",
        "run.log",
        "model",
        *(f"{t}.csv" for t in tables),
    }
    assert not any(name.startswith((".", "checkpoint")) for name in names)
    assert run.path.parent == Path("outputs/houses")
    manifest = json.loads((run.path / "manifest.json").read_text())
    assert (manifest["format"], manifest["status"], manifest["data"][0]["rows"]) == (
        3,
        "complete",
        120,
    )
    assert manifest["versions"]["pandas"] == pd.__version__
    assert list(run.metrics) == [
        "predictor",
        "part",
        "metric",
        "value",
        "std_error",
        "lower",
        "upper",
    ]
    assert list(run.folds) == ["fold", "predictor", "part", "metric", "value"]
    assert run.metrics.query("part == 'test'")["std_error"].gt(0).all()
    assert run.findings.empty


@pytest.mark.parametrize(
    "extra",
    [[], ["split=holdout", "model=ridge"], ["model=ridge", "search=tpe", "search.trials=12"]],
)
def test_tables_do_not_depend_on_jobs_and_the_stored_config_gives_them_again(
    houses, tables_in, extra
):
    one = foldwise.run(overrides=[*houses, *extra, "jobs=1"])
    assert tables_in(foldwise.run(one.path / "config.yaml", ["jobs=7"]).path) == tables_in(one.path)


def test_a_frame_stands_in_for_a_file_and_is_left_as_it_was(houses):
    frame = pd.read_csv("houses.csv")
    before = frame.copy()
    run = foldwise.run(overrides={"dataset.target": "price", "output.report": False}, data=frame)
    pd.testing.assert_frame_equal(run.metrics, foldwise.run(overrides=houses).metrics)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(foldwise.load(run.path).predictions, run.predictions)
    assert not foldwise.reproduce(run.path, data=frame).differences


def test_repeats_are_averaged(houses):
    run = foldwise.run(overrides=[*houses, "split.repeats=3"])
    rows = run.predictions.assign(square=lambda p: (p["actual"] - p["predicted"]) ** 2)
    each = rows.groupby((rows["fold"] - 1) // 5)["square"].mean() ** 0.5
    assert (len(rows), len(each)) == (360, 3)
    assert value(run, "rmse") == pytest.approx(each.mean())


def test_without_a_split_there_is_no_test_score(houses):
    run = foldwise.run(overrides=[*houses, "split=none"])
    assert set(run.metrics["part"]) == {"train"}
    assert run.predictions.empty


def test_a_test_file_makes_a_holdout_and_ids_are_carried(houses):
    frame = pd.read_csv("houses.csv").assign(code=[f"{n:04}" for n in range(120)])
    frame[:90].to_csv("houses.csv", index=False)
    frame[90:].to_csv("later.csv", index=False)
    run = foldwise.run(overrides=[*houses, "dataset.test_path=later.csv", "dataset.id=code"])
    assert run.predictions["code"].tolist() == frame["code"][90:].tolist()
    assert_allclose(run.predictions["baseline"], frame["price"][:90].mean())
    assert "code" not in " ".join(run.coefficients["term"])


def test_a_failed_fit_is_stored_as_failed(houses, cli, monkeypatch):
    monkeypatch.setattr("foldwise.tabular.models.mean.Mean.fit", lambda *_: 1 / 0)
    result = cli("run", *houses, "model=mean", "output.dir=out")
    assert (result.status, "Traceback" in result.err) == (1, False)
    assert foldwise.load("out").status == "failed"
    assert "ZeroDivisionError" in Path("out/run.log").read_text("utf-8")


@pytest.mark.parametrize(
    ("settings", "threads"),
    [([], 1), (["jobs=3"], 3), (["model=random_forest", "model.n_estimators=2"], 4)],
)
def test_tiny_fits_keep_to_one_thread_unless_jobs_is_set(houses, monkeypatch, settings, threads):
    given = []

    def watched(task, experiment, folding, context):
        given.append(context.jobs)
        return evaluate(task, experiment, folding, context)

    monkeypatch.setattr("foldwise.execution.runs.evaluate", watched)
    monkeypatch.setattr("foldwise.execution.experiment.available_cores", lambda: 4)
    foldwise.run(None, [*houses, *settings])
    assert given == [threads]
