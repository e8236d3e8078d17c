"""The examples of docs/reference/plugins.md run as they stand."""

import re
import runpy
import shlex
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import foldwise
from foldwise.testing import check_part

PAGE = (Path(__file__).parents[2] / "docs/reference/plugins.md").read_text(encoding="utf-8")


def blocks(language, first_line=""):
    return re.findall(rf"```{language}\n({first_line}.*?)```", PAGE, re.S)


@pytest.fixture
def plugin_file(monkeypatch):
    Path("my_parts.py").write_text("\n\n".join(blocks("python", "# my_parts.py")))
    Path("flat.yaml").write_text(*blocks("yaml"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("my_parts", None)


@pytest.fixture
def my_parts(plugin_file, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    return import_module("my_parts")


def test_the_commands(plugin_file, cli):
    for number, line in enumerate("".join(blocks("sh")).splitlines()):
        done = cli(*shlex.split(line)[1:], f"output.dir={number}", "output.report=false")
        assert done.status == 0, done.err
    assert foldwise.load("0").config["model"] == {"name": "flat", "share": 0.4}
    assert foldwise.load("1").leaderboard["model"].tolist() == ["ridge", "flat"]
    assert len(foldwise.load("2").trials) == 3


def test_the_checks_shown(my_parts):
    Path("checks.py").write_text(*blocks("python", "from my_parts"))
    assert runpy.run_path("checks.py")["Flat"] is my_parts.Flat


@pytest.mark.parametrize(
    "name",
    [
        "Shortfall", "CapOutliers", "Absolute", "Interleaved", "Correlated", "ItemsOnly",
        "CoOccurrence", "section",
    ],
)  # fmt: skip
def test_each_example_keeps_the_contract(my_parts, name):
    check_part(getattr(my_parts, name))


def test_a_metric_a_feature_step_and_a_model_give_the_plain_formulas(my_parts, houses):
    settings = "features.include=area", "features.cap=0.5", "split=loo", "output.rank_by=shortfall"
    swept = foldwise.run(None, [*houses, "model=flat,ols", *settings], sweep=True)
    area, price = pd.read_csv("houses.csv")[["area", "price"]].to_numpy().T

    def capped_line(rows):
        capped = np.minimum(area, np.median(area[rows]))
        return np.polyval(np.polyfit(capped[rows], price[rows], 1), capped)

    every = np.arange(len(area))
    left_out = np.array([capped_line(every != row)[row] for row in every])
    best = swept.leaderboard.iloc[0]
    assert best["model"] == "ols"
    assert_allclose(best["shortfall"], np.maximum(price - left_out, 0).mean())
    flat, capped = (foldwise.load(swept.path / n).predict("houses.csv", trust=True) for n in "01")
    assert_allclose(capped["predicted"], capped_line(every))
    assert_allclose(flat["predicted"], np.sort(price)[59])


def test_the_ranker_and_the_ratings_model_explain_their_scores(my_parts):
    settings = ["dataset=generated-ratings", "split=none", "output.report=false"]
    pair = pd.DataFrame({"user": [1], "item": [2]})
    for more in ["model=items_only", "ranking=none"], ["model=co_occurrence", "~dataset.target"]:
        done = foldwise.run(None, [*settings, *more])
        predicted = done.predict(pair, trust=True)["predicted"][0]
        assert done.explain(1, 2, trust=True)["contribution"].sum() == pytest.approx(
            predicted, rel=1e-4
        )
