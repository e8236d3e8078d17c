"""Folders of the first format still open, draw, predict and reproduce."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import foldwise

FIXTURES = Path(__file__).parents[1] / "format1"
EXPECTED = dict(list(pd.read_csv(FIXTURES / "expected.csv").groupby("run")))
USE_KIND = {name for name in EXPECTED if not name.startswith("ratings")}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_model_predicts_as_it_did(name):
    new = FIXTURES / ("new_pairs.csv" if name.startswith("ratings") else "new_homes.csv")
    expected = EXPECTED[name].drop(columns="run")
    found = foldwise.load(FIXTURES / name).predict(new, level=0.8)
    if name in USE_KIND:
        # The fourth home is of a new kind, which these took for the first kind.
        expected.iloc[3] = np.nan
        assert "Run the experiment again" in found["note"].iloc[3]
    assert_allclose(found[list(expected)], expected, rtol=1e-9)


@pytest.mark.parametrize("name", sorted({*EXPECTED, "models", "ratings"}))
def test_every_table_opens_and_the_report_is_drawn(name):
    folder = foldwise.load(shutil.copytree(FIXTURES / name, "copy"))
    for table in folder.table_names:
        stored = pd.read_csv(folder.path / f"{table}.csv")
        assert folder.table(table)[list(stored)].shape == stored.shape
    assert "RMSE" in folder.report().read_text(encoding="utf-8")


def test_a_log_target_is_reproduced_with_the_medians_that_it_predicted():
    stored = foldwise.load(FIXTURES / "ols")
    moved = f"dataset.path={FIXTURES / 'homes.csv'}"
    differences = foldwise.reproduce(stored.path, [moved]).differences
    unchanged = "predictions.csv: 'predicted'", "coefficients.csv", "fit.csv"
    assert not any(line.startswith(unchanged) for line in differences)
    as_before = [moved, "features.target_estimate=median", "output.report=false", "output.dir=new"]
    again = foldwise.run(stored.path / "config.yaml", as_before)
    assert_allclose(again.metrics["value"], stored.metrics["value"], rtol=1e-9)


def test_a_stored_search_runs_again_to_nearly_the_same_scores():
    """Its ridge penalty now treats all levels alike."""
    stored = foldwise.load(FIXTURES / "tuned")
    moved = [f"dataset.path={FIXTURES / 'homes.csv'}", "output.report=false", "output.dir=new"]
    again = foldwise.run(stored.path / "config.yaml", moved)
    assert_allclose(again.metrics["value"], stored.metrics["value"], rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("interactions", [True, False])
def test_polynomial_terms_are_restated_in_the_order_of_their_coefficients(interactions):
    folder = shutil.copytree(FIXTURES / "tuned", "copy")
    file = Path(folder, "model", "model.json")
    state = json.loads(file.read_text())
    state["encoding"] |= {"degree": 2, "interactions": interactions}
    file.write_text(json.dumps(state))
    transforms = foldwise.load(folder).state("model")["encoding"]["transforms"]
    found = [transform["column"] for transform in transforms if transform["kind"] == "product"]
    every = ["area^2", "area:age", "area:let.year", "age^2", "age:let.year", "let.year^2"]
    assert found == [name for name in every if interactions or ":" not in name]


def test_a_comparison_upgrades_its_copies_of_old_runs_once():
    originals = [foldwise.load(FIXTURES / name) for name in ("tuned", "models/1")]
    comparison = foldwise.compare([run.path for run in originals])
    for number, original in enumerate(originals):
        copy = comparison.run(number)
        assert copy.config == original.config and copy.config["features"]["unseen"] == "reference"
        assert list(copy.metrics)[-3:] == ["std_error", "lower", "upper"]
        assert json.loads((copy.path / "manifest.json").read_text())["task"] == "regression"
