"""Run these with the package installed, so that foldwise finds it by its entry point."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from foldwise_example import PrincipalComponents, WithinTenth, section
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise
from foldwise.testing import check_part

EXPERIMENT = Path(__file__).parents[1] / "components.yaml"


@pytest.mark.parametrize("part", [PrincipalComponents, WithinTenth, section])
def test_contract(part):
    check_part(part, ["model=pcr"])


def test_the_model_and_the_metric_agree_with_scikit_learn(tmp_path):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    settings = {"dataset.target": "y", "model": "pcr", "output.dir": tmp_path / "run"}
    run = foldwise.run(None, settings, data=X.assign(y=y))
    peer = make_pipeline(StandardScaler(), PCA(4), LinearRegression())
    expected = cross_val_predict(peer, X, y, cv=KFold(5, shuffle=True, random_state=0))
    np.testing.assert_allclose(run.predictions.sort_values("row")["predicted"], expected)
    scores = run.metrics.set_index(["predictor", "part", "metric"])["value"]
    assert scores["model", "test", "within_tenth"] == pytest.approx(
        np.mean(abs(expected - y) <= y / 10)
    )


def test_new_processes_run_predict_and_reproduce(tmp_path):
    def command(*arguments):
        words = [sys.executable, "-m", "foldwise", *map(str, arguments)]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "pcr" in command("list")
    command("run", EXPERIMENT, "output.dir=run")
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "Variance by component" in page and "Within 10%" in page
    command("reproduce", "run")

    X, _ = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X.to_csv(tmp_path / "new.csv", index=False)
    command("predict", "run", "new.csv", "-o", "predicted.csv")
    assert pd.read_csv(tmp_path / "predicted.csv")["predicted"].mean() == pytest.approx(152, abs=1)
