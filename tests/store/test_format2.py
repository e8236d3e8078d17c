"""Folders of the second format still open, draw and predict."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import foldwise
from foldwise.execution.replay.stored import stored_study
from foldwise.store.folder import Folder

FIXTURES = Path(__file__).parents[1] / "format2"
RUNS = ["absorbed", "auto", "classes", "clicks", "counts", "ratings"]
SWEPT = ["models/0", "models/1", "models/2"]


def answer(name):
    run = foldwise.load(FIXTURES / name)
    if name == "clicks":
        return run.recommend(3)[["rank", "item"]].astype(int)
    new = FIXTURES / ("new_pairs.csv" if name == "ratings" else "new_homes.csv")
    return run.predict(new).filter(regex="^(predicted|lower|upper|p_.*)$")


@pytest.mark.parametrize("name", RUNS + SWEPT)
def test_a_saved_model_answers_as_it_did(name):
    expected = pd.read_csv(FIXTURES / "expected" / f"{name.replace('/', '-')}.csv")
    assert_frame_equal(answer(name), expected, check_dtype=False, rtol=1e-6)


@pytest.mark.parametrize("name", [*RUNS, "models"])
def test_every_table_opens_and_the_report_is_drawn(name):
    folder = foldwise.load(shutil.copytree(FIXTURES / name, "copy"))
    for table in folder.table_names:
        assert folder.table(table).shape == pd.read_csv(folder.path / f"{table}.csv").shape
    assert "<figure" in folder.report().read_text(encoding="utf-8")


def test_a_model_that_was_logged_to_mlflow_predicts_without_its_loader(cli):
    """Release 0.2.0 logged this layout, and named a loader that no longer exists."""
    shutil.copytree(FIXTURES / "counts" / "model", "logged/data/run/model")
    shutil.copy(FIXTURES / "counts" / "manifest.json", "logged/data/run")
    Path("logged/MLmodel").write_text(
        "flavors: {python_function: {loader_module: runner.execution.serving.mlflow_export}}"
    )
    new, expected = FIXTURES / "new_homes.csv", pd.read_csv(FIXTURES / "expected" / "counts.csv")
    assert cli("predict", "logged", new, "-o", "scored.csv").status == 0
    for found in pd.read_csv("scored.csv"), foldwise.load("logged").predict(new):
        assert_frame_equal(found[list(expected)], expected, rtol=1e-6)


def test_a_run_is_repeated_with_the_positive_class_that_it_had():
    folder = Folder(FIXTURES / "classes")
    folder.manifest["target"]["values"].reverse()
    [job] = stored_study(folder).jobs
    assert job.experiment.dataset.positive == "no"
