import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

from foldwise import InputError
from foldwise.core.context import Context
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace
from foldwise.tabular.features.columns import write_dense
from tests.tabular.samples import run, table


def terms(frame, *overrides):
    return list(run(frame, "split=none", *overrides).coefficients["term"][1:])


def test_terms_are_named_after_their_columns():
    frame = table()
    frame.loc[::10, "kind"] = None
    plain = ["a", "b", "kind=q", "kind=r", "kind=s", "kind=(missing)"]
    assert terms(frame, "features.degree=2") == [*plain, "a^2", "a:b", "b^2"]
    powers = terms(frame, "features.degree=3", "features.interactions=false")
    assert powers == [*plain, "a^2", "b^2", "a^3", "b^3"]


def test_dates_codes_and_identifiers():
    frame = table()[["y"]].assign(
        day=pd.date_range("2024-01-01", periods=120, freq="7D") + pd.to_timedelta([0, 1] * 60, "D"),
        code=[10, 9, 2] * 40,
        name=[f"row {number}" for number in range(120)],
    )
    found = terms(frame, "features.date_parts=[year,weekday]", "features.categorical=code")
    assert found == ["day.year", "day.weekday=2", "code=9", "code=10"]


@pytest.mark.parametrize("impute", ["median", "mean"])
def test_each_fold_learns_its_own_encoding(impute):
    frame = table().drop(columns="kind")
    frame.loc[::5, "b"] = np.nan
    steps = SimpleImputer(strategy=impute), FunctionTransformer(np.log1p), StandardScaler()
    peer = make_pipeline(*steps, PolynomialFeatures(2, include_bias=False), LinearRegression())
    folds = KFold(5, shuffle=True, random_state=0)
    expected = np.exp(cross_val_predict(peer, frame[["a", "b"]], np.log(frame["y"]), cv=folds))
    settings = (
        "log1p=[a,b]",
        "scale=standard",
        "degree=2",
        "target_transform=log",
        "target_estimate=median",
    )
    done = run(frame, f"features.impute={impute}", *(f"features.{text}" for text in settings))
    assert_allclose(done.predictions["predicted"], expected, rtol=1e-9)


def test_an_unseen_level_is_counted():
    frame = table()
    frame.loc[0, "kind"] = "z"
    assert run(frame).summary.set_index("label")["text"]["Unseen levels"].endswith("1 in kind")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("features.include=[a,y]", "cannot be a feature"),
        ("features.log1p=kind", "does not hold numbers"),
        ("features.log1p=signed", "-1 or less"),
        ("features.impute=none", "'gaps' has 1 gap"),
        ("features.degree=40", "limits.terms"),
        ("dataset.weight=signed", "not above 0"),
    ],
)
def test_impossible_features_are_bad_input(override, message):
    frame = table().assign(signed=np.arange(-60.0, 60), gaps=[np.nan, *np.sin(np.arange(119))])
    with pytest.raises(InputError, match=re.escape(message)):
        run(frame, override)


@pytest.mark.parametrize(
    ("codes", "terms"), [(["1.1", "1.10"], ["code=1.10"]), (["10", "9", "9.0"], ["code=10"])]
)
def test_codes_are_numbers_unless_that_would_merge_them(codes, terms):
    table().assign(code=np.resize(codes, 120)).to_csv("codes.csv", index=False)
    done = run(None, "dataset.path=codes.csv", "features.include=code", "features.categorical=code")
    assert done.coefficients["term"].tolist()[1:] == terms


def test_swapping_one_input_equals_encoding_it_afresh():
    settings = (
        "dataset.target=y",
        "features.degree=3",
        "features.log1p=b",
        "features.scale=standard",
    )
    experiment = compose_study(None, settings, has_data=True).jobs[0].experiment
    rows, donors = np.arange(120), np.arange(120)[::-1]
    pipeline = (
        Workspace(experiment, table()).task(experiment).fit(experiment.recipe, rows, Context())
    )
    encoder, inputs = pipeline.encoding.encoder, pipeline.builder.inputs
    for name, column in inputs.items():
        swapped = column._replace(codes=column.codes[donors]) if name == "kind" else column[donors]
        X = encoder.matrix(inputs, rows)
        for feature, block in encoder.with_changes(inputs, rows, {name: swapped}):
            write_dense(block, X[:, encoder.spans[feature]])
        assert_allclose(X, encoder.matrix(inputs | {name: swapped}, rows))
