"""Transformers and models that are named by `_target_`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import KNNImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

from foldwise.core.errors import FoldwiseError
from foldwise.execution.study import compose_study

PCA_STEP = """
features:
  include: [area, noise]
  transformers: [{_target_: sklearn.decomposition.PCA, n_components: 1}]
"""
RIDGE = "model: {_target_: sklearn.linear_model.Ridge, alpha: 30}\n"


def assert_predicts_as(run, pipeline, columns):
    frame, table = pd.read_csv("houses.csv"), run.predictions
    folds = PredefinedSplit(table["fold"])
    expected = cross_val_predict(pipeline, frame[columns], frame["price"], cv=folds)
    np.testing.assert_allclose(table["predicted"], expected, rtol=1e-7)
    whole = pipeline.fit(frame[columns], frame["price"]).predict(frame[columns])
    np.testing.assert_allclose(run.predict(frame, trust=True)["predicted"], whole, rtol=1e-7)


def test_a_transformer_is_fitted_in_each_training_set(study):
    run = study(PCA_STEP + RIDGE)
    assert_predicts_as(run, make_pipeline(PCA(1), Ridge(30)), ["area", "noise"])
    assert run.config["model"]["name"] == "Ridge"
    assert run.importances["feature"].iloc[0] == "area"


def test_leave_one_out_refits_the_transformer(study):
    frame = pd.read_csv("houses.csv").head(20)
    frame.to_csv("houses.csv", index=False)
    run, pipeline = study(PCA_STEP, "split=loo"), make_pipeline(PCA(1), LinearRegression())
    expected = cross_val_predict(pipeline, frame[["area", "noise"]], frame.price, cv=LeaveOneOut())
    np.testing.assert_allclose(run.predictions["predicted"], expected)


def test_a_new_row_that_cannot_be_encoded_does_not_reach_the_transformer(study):
    new = pd.DataFrame({"area": [100, np.nan], "noise": 0})
    table = study(PCA_STEP, "features.impute=none").predict(new)
    assert table["predicted"].notna().tolist() == [True, False]
    assert table["note"][1]


def test_raw_columns_come_with_their_gaps(study):
    run = study("""
        features:
          include: [area, age]
          transformers: [{_target_: sklearn.impute.KNNImputer, columns: [area, age]}]
    """)
    assert_predicts_as(run, make_pipeline(KNNImputer(), LinearRegression()), ["area", "age"])
    assert run.coefficients["term"].tolist()[1:] == ["area", "age"]


def test_a_vectorizer_gets_a_column_of_text(study):
    frame = pd.read_csv("houses.csv")
    frame["text"] = frame["district"] + " side, size " + (frame["area"] // 20).astype(str) + "0x"
    frame.to_csv("houses.csv", index=False)
    step = "{_target_: sklearn.feature_extraction.text.TfidfVectorizer, columns: text, ngram_range: [1, 2]}"  # noqa: E501
    run = study(f"features: {{include: text, transformers: [{step}]}}\n{RIDGE}")
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), Ridge(30, tol=1e-12))
    assert_predicts_as(run, pipeline, "text")


def test_each_output_is_a_feature_that_a_selection_can_choose(study):
    run = study(PCA_STEP, "features.transformers.0.n_components=2", "selection=forward")
    assert run.coefficients["term"].tolist()[1] == "pca0"


def test_contributions_are_by_output_and_add_up(study):
    run = study(PCA_STEP, "features.transformers.0.n_components=2")
    parts = run.contributions("houses.csv")
    assert set(parts["feature"]) == {"(starting value)", "pca0", "pca1"}
    totals = parts.groupby("row")["contribution"].sum()
    np.testing.assert_allclose(totals, run.predict("houses.csv")["predicted"])


def test_arguments_are_searched(study):
    run = study(
        PCA_STEP + RIDGE,
        "search=grid",
        "split=holdout",
        "search.folds=2",
        "search.space.model.alpha=[1,1e7]",
        "search.space.features.transformers.0.n_components=[1,2]",
    )
    assert len(run.trials) == 4
    assert run.trials["rmse"].nunique() == 4
    assert run.trials.query("chosen")["model.alpha"].item() == 1


def test_nested_targets_make_a_pipeline(study):
    run = study("""
        features: {include: [area, noise]}
        model:
          _target_: sklearn.pipeline.make_pipeline
          _args_:
            - {_target_: sklearn.decomposition.PCA, n_components: 1}
            - {_target_: sklearn.linear_model.Ridge, alpha: 1}
    """, "model._args_.1.alpha=30")  # fmt: skip
    assert_predicts_as(run, make_pipeline(PCA(1), Ridge(30)), ["area", "noise"])


def test_a_classifier_scores_as_under_model_sklearn(study):
    path, common = "sklearn.naive_bayes.GaussianNB", "dataset.target=district"
    named = study("", common, f"model._target_={path}")
    expected = study("", common, "model=sklearn", f"model.estimator={path}")
    pd.testing.assert_frame_equal(named.predictions, expected.predictions)


def models(config, *overrides):
    Path("e.yaml").write_text("dataset: diabetes\n" + config)
    jobs = compose_study("e.yaml", overrides, sweep=True).jobs
    return [job.experiment.document()["model"] for job in jobs]


def test_no_settings_carry_over_between_a_target_and_another_model():
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/near.yaml").write_text("_target_: sklearn.svm.SVR\nC: 2\n")
    Path("base.yaml").write_text(RIDGE)
    [ols] = models("", "model=ols")
    near = {"name": "SVR", "_target_": "sklearn.svm.SVR", "C": 2}
    near |= {"family": "auto", "column_names": "auto"}
    assert models(RIDGE, "model=ols,near") == [ols, near]
    assert models("defaults: [base.yaml]\nmodel: ols") == [ols]
    assert models("model: {name: ridge, alpha: 3}", "model=near") == [near]
    assert models("model: {name: ridge}", "model._target_=sklearn.svm.SVR", "model.C=2") == [near]
    assert models("defaults: [{model: near}]\nmodel: {C: 3}") == [near | {"C": 3}]
    assert [model["alpha"] for model in models(RIDGE, "model.alpha=1,2")] == [1, 2]


def test_power_goes_to_an_estimator_that_takes_it(study):
    model = "model: {_target_: sklearn.linear_model.TweedieRegressor, power: 0, alpha: 0}\n"
    run = study(model + "features: {include: noise}")
    np.testing.assert_allclose(
        run.predictions["predicted"],
        study("features: {include: noise}").predictions["predicted"],
        rtol=1e-4,
    )


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.alpah=1", "Did you mean 'model.alpha'"),
        ("features.transformers.0.n_component=1", "'features.transformers.0.n_components'"),
        ("features.transformers.0.columns=district", "not among the features"),
        ("model._target_=Ridge", "not an import path"),
        ("split._target_=mine.split", "split takes no _target_"),
    ],
)
def test_a_mistake_is_named(study, override, message):
    with pytest.raises(FoldwiseError, match=message):
        study(PCA_STEP + RIDGE, override)


OWN = """
    def per_room(frame, rooms): return frame.assign(room=frame.area / rooms)
    def worst(actual, predicted): return np.abs(actual - predicted).max()
    class Clip:
        def __init__(self, q): self.q = q
        def fit(self, X, y):
            self.top = np.quantile(X, self.q, axis=0)
            return self
        def transform(self, X): return np.minimum(np.asarray(X), self.top)
"""
ALL_FOUR = f"""
cleaning: {{rules: [{{_target_: mine.per_room, rooms: 3}}]}}
features: {{transformers: [{{_target_: mine.Clip, q: 0.9}}]}}
metrics: [{{_target_: mine.worst, better: lower}}]
{RIDGE}
"""


def test_a_new_process_predicts_with_all_four(study):
    run = study(ALL_FOUR, code=OWN)
    command = [sys.executable, "-m", "foldwise", "predict", str(run.path), "houses.csv"]
    subprocess.run([*command, "--trust", "-o", "new.csv"], check=True)
    expected = run.predict("houses.csv", trust=True)["predicted"]
    np.testing.assert_allclose(pd.read_csv("new.csv")["predicted"], expected)


def test_the_schema_takes_them(cli):
    import jsonschema

    validator = jsonschema.Draft7Validator(json.loads(cli("schema").out))
    validator.validate(yaml.safe_load(ALL_FOUR))
    assert not validator.is_valid({"metrics": [{"_target_": "mine.worst"}]})
