"""A job is fitted once, and anything that could change its result makes it a new job."""

import json
import shutil
from dataclasses import fields, replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import foldwise
from foldwise.config.documents import flattened
from foldwise.execution import reuse
from foldwise.execution.experiment import OutputSettings
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace


@pytest.fixture(autouse=True)
def reuse_is_on(monkeypatch):
    monkeypatch.delenv("FOLDWISE_NO_REUSE")


def is_reused(run):
    return "reused_from" in run.manifest


def reused_models(sweep):
    return set(sweep.leaderboard.query("reused")["model"])


def test_an_edited_sweep_fits_only_what_is_new_and_stands_alone(houses, cli, tables_in):
    cli("run", "-m", *houses, "model=ols,ridge,mean", "seed=0,1", "output.dir=runs/first")
    edited = "-m", *houses, "model=ols,ridge,mean,quantile", "seed=0,1"
    result = cli("run", *edited, "note=again", "jobs=1", "output.dir=runs/second")
    assert "Reused from earlier runs: 6 of 8 jobs." in result.out
    shutil.rmtree("runs/first")
    cli("run", *edited, "output.reuse=false", "output.dir=runs/fresh")
    second, fresh = foldwise.load("runs/second"), foldwise.load("runs/fresh")
    assert (reused_models(second), reused_models(fresh)) == ({"ols", "ridge", "mean"}, set())
    boards = (sweep.leaderboard.drop(columns="reused") for sweep in (second, fresh))
    pd.testing.assert_frame_equal(*boards)
    ours, theirs = tables_in(second.path), tables_in(fresh.path)
    assert {name for name in ours | theirs if ours.get(name) != theirs.get(name)} == {
        "leaderboard.csv"
    }
    rows = pd.read_csv("houses.csv")
    pd.testing.assert_frame_equal(second.run(0).predict(rows), fresh.run(0).predict(rows))
    assert second.run(0).config["note"] == "again"
    assert not foldwise.reproduce(second.path).differences


def test_a_reused_job_is_not_fitted_but_reproduce_fits_it(houses, cli, monkeypatch):
    first = foldwise.run(None, houses)
    monkeypatch.setattr("tempfile.tempdir", str(first.path.parent))
    monkeypatch.setattr("foldwise.execution.runs.evaluate", lambda *_: 1 / 0)
    result = cli("run", *houses, "output.report=true")
    assert (result.status, f"Reused: {first.path.absolute()}" in result.out) == (0, True)
    with pytest.raises(foldwise.FitError, match="ZeroDivisionError"):
        foldwise.reproduce(first.path)


def test_a_lone_run_gets_the_explanations_that_a_long_sweep_skipped(houses):
    sweep = foldwise.run(None, [*houses, "model=ridge", "model.alpha=1,50,100,200"], sweep=True)
    assert sweep.leaderboard["model.alpha"][0] == 1
    winner, other = (
        foldwise.run(None, [*houses, "model=ridge", f"model.alpha={a}"]) for a in (1, 50)
    )
    assert (is_reused(winner), is_reused(other)) == (True, False)
    assert len(winner.table("effects")) and len(other.table("effects"))


def edit_manifest(folder, **entries):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | entries))


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "metrics.csv").write_text("edited"),
        lambda folder: (folder / "model" / "model.json").unlink(),
        lambda folder: (folder / "manifest.json").write_text("{"),
        lambda folder: (folder / "manifest.json").write_text("[]"),
        lambda folder: edit_manifest(folder, status="running"),
        lambda folder: edit_manifest(folder, train_rows=7.0),
        lambda folder: edit_manifest(folder, files={}),
        lambda folder: edit_manifest(folder, reuse=None),
    ],
)
def test_a_damaged_or_unfinished_folder_is_passed_over(houses, damage):
    first = foldwise.run(None, houses)
    metrics = first.metrics
    damage(first.path)
    second = foldwise.run(None, houses)
    assert not is_reused(second)
    pd.testing.assert_frame_equal(second.metrics, metrics)
    assert is_reused(foldwise.run(None, houses))


def test_changed_data_or_software_is_a_miss(houses, monkeypatch):
    foldwise.run(None, houses)
    pd.read_csv("houses.csv").iloc[1:].to_csv("houses.csv", index=False)
    assert [is_reused(foldwise.run(None, houses)) for _ in range(2)] == [False, True]
    monkeypatch.setattr(reuse, "versions", lambda: {"numpy": "0.1"})
    monkeypatch.setattr(reuse, "_software", reuse._software.__wrapped__)
    assert not is_reused(foldwise.run(None, houses))


def test_a_changed_dataframe_is_a_miss(houses):
    frame, settings = pd.read_csv("houses.csv"), ["dataset.target=price", "output.report=false"]
    tables = frame, frame.copy(), frame.assign(area=frame["area"] + 1)
    assert [is_reused(foldwise.run(None, settings, data=t)) for t in tables] == [False, True, False]


def test_changed_code_is_a_miss_and_so_is_a_file_that_it_reads(houses):
    code = (
        "from pathlib import Path\ndef cut(f): return f[f.area > float(Path('least').read_text())]"
    )
    Path("mine.py").write_text(code)
    Path("least").write_text("50")
    settings = [*houses, "cleaning.rules=[{_target_: mine.cut}]"]
    assert [is_reused(foldwise.run(None, settings)) for _ in range(2)] == [False, True]
    Path("least").write_text("60")
    assert not is_reused(foldwise.run(None, settings))
    Path("mine.py").write_text(code + "  # edited")
    assert not is_reused(foldwise.run(None, settings))


def test_code_from_a_notebook_is_never_reused(houses, monkeypatch):
    import __main__

    exec("def miss(actual, predicted): return abs(actual - predicted).mean()", vars(__main__))
    settings = [*houses, "metrics=[{_target_: __main__.miss, better: lower}]"]
    assert [is_reused(foldwise.run(None, settings)) for _ in range(2)] == [False, False]
    monkeypatch.delattr(__main__, "miss")


INERT = {"question", "note", "tags", "jobs", "fail_fast", "launcher", "limits", "data_dir"}
INERT |= {"module_dirs", *(f"output.{key.name}" for key in fields(OutputSettings))} - {"output.by"}


def with_value(settings, key, value):
    name, _, rest = key.partition(".")
    return replace(
        settings, **{name: with_value(getattr(settings, name), rest, value) if rest else value}
    )


@pytest.mark.parametrize(
    "options",
    ["model=elastic_net selection=forward", "model=gradient_boosting split=holdout search=tpe"],
)
def test_a_change_to_any_key_is_a_miss_unless_it_is_known_to_change_nothing(houses, options):
    experiment = compose_study(None, [*houses, *options.split()]).jobs[0].experiment
    workspace, document = Workspace(experiment), flattened(experiment.document())
    before = reuse.reuse_key(workspace, experiment)
    keys = [key for key in document if not key.endswith(".name") and key.count(".") < 2]
    keys.remove("dataset.source")  # It holds settings of its own, and no plain value.
    assert len(keys) > 80

    def check(key, value):
        is_inert = key in INERT or key.partition(".")[0] in INERT
        after = reuse.reuse_key(workspace, with_value(experiment, key, value))
        assert (after == before) == is_inert, key

    for key in keys:
        check(key, "another value")

    @given(st.sampled_from(keys), st.integers(1, 10**6).map(str) | st.text("ab ,", min_size=1))
    def check_any_value(key, value):
        assume(value != document[key])
        check(key, value)

    check_any_value()
