"""foldwise from Python and in a notebook."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import SVR

import foldwise as fw

ROOT = Path(__file__).parents[1]
OWN_MODULE = """
class Mine:
    def fit(self, X, y):
        self.mean_ = float(y.mean())
    def predict(self, X):
        return self.mean_ + X[:, 0]
"""


def test_the_public_names_are_typed_and_documented():
    page = (ROOT / "docs/reference/python.md").read_text(encoding="utf-8")
    for name in fw.__all__:
        assert f"foldwise.{name}" in page
    assert not [name for name in vars(fw.Run) if name[0] != "_" and f"run.{name}(" not in page]
    assert Path(fw.__file__).with_name("py.typed").exists()


def test_a_notebook_shows_scores_and_findings_as_text(houses):
    sweep = fw.run(None, [*houses, "question=<b>Why</b>?", "model=ols,ridge,mean"], sweep=True)
    page = BeautifulSoup(sweep._repr_html_(), "html.parser")
    assert page.h4.text == "<b>Why</b>?" and len(page("tr")) == 4
    assert [item.text for item in page("li")] == sweep.findings["message"].tolist() != []
    run = sweep.run(0)
    cells = [cell.text for cell in BeautifulSoup(run._repr_html_(), "html.parser")("td")]
    assert cells[0] == "rmse"
    assert abs(float(cells[1]) / sweep.leaderboard.set_index("run")["rmse"][0] - 1) < 1e-4


def test_the_report_is_shown_inline(houses):
    run = fw.run(None, houses)
    frame = BeautifulSoup(run.show(height=500)._repr_html_(), "html.parser").iframe
    assert frame["srcdoc"].endswith((run.path / "report.html").read_text(encoding="utf-8"))
    assert "allow-same-origin" not in frame["sandbox"]


@pytest.mark.parametrize(
    "estimator",
    [
        SVR(C=np.float64(30), gamma="auto"),
        RidgeCV(np.logspace(0, 2, 3), cv=KFold(3, shuffle=True, random_state=4)),
        BaggingRegressor(Ridge(5), n_estimators=2, random_state=7),
        TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1),
        make_pipeline(make_column_transformer((MinMaxScaler((-1, 1)), ["010", "it's"])), Ridge()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_instance_predicts_what_it_does_on_named_columns_and_replays(estimator):
    X = pd.DataFrame(np.random.default_rng(0).uniform(size=(40, 3)), columns=["it's", "b", "010"])
    frame = X.assign(y=X @ [1, 2, 3])
    settings = {"dataset.target": "y", "model": estimator, "split": "none", "output.report": False}
    run = fw.run(overrides=settings, data=frame)
    expected = clone(estimator).fit(X, frame["y"]).predict(X)
    np.testing.assert_allclose(run.predict(X, trust=True)["predicted"], expected)
    assert not hasattr(estimator, "n_features_in_")
    assert fw.reproduce(run.path, data=frame, trust=True).differences == []


def test_instances_can_be_swept_and_only_nested_ones_need_trust(houses):
    nested = make_pipeline(MinMaxScaler(), Ridge())
    settings = dict(word.split("=") for word in houses) | {"model": ["ols", Ridge(alpha=3), nested]}
    sweep = fw.run(overrides=settings | {"split": "holdout", "jobs": 1}, sweep=True)
    assert sweep.run(1).config["model"]["estimator"] == "sklearn.linear_model.Ridge(alpha=3)"
    assert fw.reproduce(sweep.path / "1").differences == []
    with pytest.raises(fw.InputError, match=r"MinMaxScaler.*--trust"):
        fw.reproduce(sweep.path / "2")


def test_what_could_not_be_replayed_is_refused():
    with pytest.raises(fw.InputError, match="<lambda>, which cannot be imported"):
        fw.run(overrides={"model": make_pipeline(FunctionTransformer(lambda X: X), Ridge())})
    with pytest.raises(fw.InputError, match="For a seed, use a number"):
        fw.run(overrides={"model": Ridge(random_state=np.random.RandomState(0))})
    for text in "sklearn.svm.SVR(C=open('f'))", "sklearn.svm.SVR().fit()", "a.b(c=1+1)", "a.__b":
        with pytest.raises(fw.InputError, match="not an import path"):
            fw.run(overrides={"model": "sklearn", "model.estimator": text})


def test_a_module_beside_the_experiment_is_found_then_and_later(houses, monkeypatch):
    Path("study").mkdir()
    Path("study/beside.py").write_text(OWN_MODULE)
    Path("study/s.yaml").write_text("model: {name: sklearn, estimator: beside.Mine}")
    path = list(sys.path)

    def forget():
        monkeypatch.setattr(sys, "path", list(path))
        sys.modules.pop("beside", None)

    forget()
    run = fw.run("study/s.yaml", [*houses, "split=holdout"])
    forget()
    with pytest.raises(fw.InputError, match="--trust"):
        run.predict("houses.csv")
    assert sys.path == path
    assert run.predict("houses.csv", trust=True)["predicted"].notna().all()
    forget()
    assert fw.reproduce(run.path, trust=True).differences == []
    forget()
