"""What must not be mixed into one result: other versions, other settings, other data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.execution import sweeps
from foldwise.execution.search.sampled import Sampled
from foldwise.execution.search.tuning import _Objective

SEARCH = "model=ridge", "search=random", "search.trials=8", "split=none"


def edit_manifest(folder, change):
    path = Path(folder, "manifest.json")
    manifest = json.loads(path.read_text())
    change(manifest)
    path.write_text(json.dumps(manifest))


def interrupt(monkeypatch, owner, name, after):
    original, calls = getattr(owner, name), []

    def counted(*arguments):
        calls.append(None)
        if len(calls) == after + 1:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, name, counted)


def test_a_sampler_that_proposes_other_values_gets_none_of_the_stored_scores(
    houses, cli, monkeypatch
):
    interrupt(monkeypatch, _Objective, "attempt", after=5)
    assert cli("run", *houses, *SEARCH, "output.dir=out").status == 130
    proposals = Sampled.proposals
    monkeypatch.setattr(Sampled, "proposals", lambda self, space, seed: proposals(self, space, 9))
    unbroken = foldwise.run(overrides=[*houses, *SEARCH])
    pd.testing.assert_frame_equal(foldwise.resume("out").trials, unbroken.trials)


@pytest.fixture
def stopped_sweep(houses, cli, monkeypatch):
    interrupt(monkeypatch, sweeps, "end_run", after=1)
    result = cli("run", "-m", *houses, "model=ols,ridge,mean", "jobs=1", "output.dir=out")
    assert result.status == 130


def test_resume_refuses_what_another_version_began(stopped_sweep, cli):
    edit_manifest("out", lambda manifest: manifest["versions"].update(foldwise="0.1.0"))
    result = cli("resume", "out")
    assert (result.status, "foldwise 0.1.0 began" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("jobs.json", '"folds": 5', '"folds": 3'),
        ("0/config.yaml", "seed: 0", "seed: 1"),
        ("manifest.json", '"seed": 0', '"seed": 1'),
    ],
)
def test_resume_refuses_edited_jobs(stopped_sweep, cli, file, old, new):
    path = Path("out", file)
    content = path.read_bytes()
    path.write_bytes(content.replace(old.encode(), new.encode()))
    result = cli("resume", "out")
    assert (result.status, str(Path(file)) in result.err, "edited" in result.err) == (2, True, True)
    path.write_bytes(content)
    assert cli("resume", "out").status == 0


def test_reproduce_says_when_the_release_has_changed(houses, cli):
    cli("run", *houses, "output.dir=out")
    Path("out/config.yaml").write_text(
        Path("out/config.yaml").read_text().replace("seed: 0", "seed: 1")
    )
    assert "changed release" not in cli("reproduce", "out").out
    edit_manifest("out", lambda manifest: manifest["versions"].update(foldwise="0.1.0"))
    result = cli("reproduce", "out")
    assert (result.status, "may come from a changed release" in result.out) == (1, True)


def test_a_sweep_stops_when_its_file_changes_and_resumes_once_it_is_back(houses, cli, monkeypatch):
    original, end_run = Path("houses.csv").read_text(), sweeps.end_run

    def change_the_file(*arguments):
        Path("houses.csv").write_text(original.replace("east", "north"))
        end_run(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(sweeps, "end_run", change_the_file)
        result = cli("run", "-m", *houses, "cleaning.rules=[],[drop_duplicates]", "output.dir=out")
    assert (result.status, "houses.csv changed during the sweep" in result.err) == (2, True)
    assert not Path("out/leaderboard.csv").exists()
    Path("houses.csv").write_text(original)
    assert foldwise.resume("out").leaderboard["rmse"].nunique() == 1


def test_liblinear_gives_one_score_on_any_number_of_threads():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 11)), columns=[*"abcdefghij", "y"])
    settings = ["dataset.target=y", "model=sklearn", "model.estimator=sklearn.svm.LinearSVR"]
    settings += ["model.params.max_iter=200", "output.report=false"]
    one, two = (foldwise.run(None, [*settings, f"jobs={jobs}"], data=frame) for jobs in (1, 4))
    assert one.predictions.equals(two.predictions)
