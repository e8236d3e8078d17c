"""Each run here is a real process, stopped by a real signal at a chosen step."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import foldwise
from foldwise.core.context import Context
from foldwise.store.checkpoint import Checkpoint
from foldwise.store.folder import Contents

# Imports once, then forks a run for each step at which it is to be broken. A step is the moment
# just before a file is put in place or a checkpoint is saved.
BREAKER = """
import itertools, os, pathlib, resource, signal, sys, time
import optuna, pandas, scipy.linalg, foldwise.execution.launch
from foldwise.cli.main import main
from foldwise.store.checkpoint import Checkpoint

how, stride, *arguments = sys.argv[1:]

def break_at(step):
    steps, owner = itertools.count(), os.getpid()
    def counting(function):
        def counted(*arguments):
            if os.getpid() == owner and next(steps) == step:
                if how == "full":
                    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
                else:
                    os.kill(owner, getattr(signal, how))
                    time.sleep(0.05)
            return function(*arguments)
        return counted
    pathlib.Path.replace = counting(pathlib.Path.replace)
    Checkpoint.__setitem__ = counting(Checkpoint.__setitem__)

for step in itertools.count(2, int(stride)):
    if not (child := os.fork()):
        sys.stdout = open(os.devnull, "w")
        break_at(step)
        os._exit(main(["run", *arguments, f"output.dir=broken/{step}"]))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    print(status, flush=True)
    if status == 0:
        break
"""

SWEEP = ["-m", "model=ols,ridge", "features.degree=1,2"]
SEARCH = ["model=ridge", "search=tpe", "search.trials=12", "split.folds=2"]


def broken(how, stride, arguments):
    if sys.platform != "linux":
        pytest.skip("uses fork and POSIX signals")
    done = subprocess.run(
        [sys.executable, "-c", BREAKER, how, str(stride), *arguments],
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr
    return [int(word) for word in done.stdout.split()], sorted(
        Path("broken").iterdir(), key=lambda p: int(p.name)
    )


@pytest.mark.parametrize(
    ("how", "stride", "extra", "status"),
    [
        pytest.param("SIGKILL", 7, SWEEP, -9, marks=pytest.mark.slow),
        pytest.param("SIGKILL", 5, SEARCH, -9, marks=pytest.mark.slow),
        ("SIGKILL", 31, SWEEP, -9),
        pytest.param("SIGKILL", 13, SEARCH, -9, marks=pytest.mark.slow),
        ("SIGINT", 41, SWEEP, 130),
        pytest.param("SIGINT", 17, SEARCH, 130, marks=pytest.mark.slow),
        pytest.param("full", 41, SWEEP, 1, marks=pytest.mark.slow),
        ("full", 17, SEARCH, 1),
    ],
)
def test_a_resumed_folder_equals_an_unbroken_one(
    houses, cli, tables_in, how, stride, extra, status
):
    statuses, [*folders, whole] = broken(how, stride, [*houses, *extra])
    assert len(folders) >= 3
    assert set(statuses[:-1]) == {status}
    # A sweep's winner is written again at the end, with its explanations.
    winner = str(foldwise.load(whole).leaderboard["run"][0]) if extra == SWEEP else None
    for folder in folders:
        assert foldwise.load(folder).status == "running"
        done = {
            p: p.stat().st_mtime_ns
            for p in folder.glob("*/manifest.json")
            if foldwise.load(p.parent).status == "complete" and p.parent.name != winner
        }
        assert cli("resume", folder).status == 0
        assert tables_in(folder) == tables_in(whole)
        assert done == {path: path.stat().st_mtime_ns for path in done}
        assert not [*folder.rglob("checkpoint*"), *folder.rglob(".*")]


@pytest.fixture
def interrupted(houses, cli, monkeypatch):
    """A search of 12 trials that was stopped in its ninth, and the list of those tried since."""
    from foldwise.execution.search.tuning import _Objective

    attempts, attempt = [], _Objective.attempt

    def counted(*arguments):
        attempts.append(arguments)
        if len(attempts) == 9:
            raise KeyboardInterrupt
        return attempt(*arguments)

    monkeypatch.setattr(_Objective, "attempt", counted)
    result = cli("run", *houses, *SEARCH[:3], "split=none", "output.dir=out")
    printed = result.err.replace(f"{Path.cwd()}{os.sep}", "")
    assert (result.status, "foldwise resume out" in printed) == (130, True)
    attempts.clear()
    return attempts


def test_only_the_unfinished_trials_are_done(interrupted, cli):
    assert cli("resume", "out").status == 0
    assert (len(interrupted), len(foldwise.load("out").trials)) == (4, 12)


def test_changed_data_is_refused(interrupted, cli):
    Path("houses.csv").write_text(Path("houses.csv").read_text().replace("1", "2", 1))
    result = cli("resume", "out")
    assert (result.status, "The data has changed" in result.err) == (2, True)


def test_two_resumes_cannot_both_run(interrupted):
    held = Checkpoint(Path("out"))
    second = subprocess.run(
        [sys.executable, "-m", "foldwise", "resume", "out"], capture_output=True, text=True
    )
    held.close()
    assert (second.returncode, "Another process" in second.stderr) == (2, True)


def stop_before_writing(cli, monkeypatch, *arguments):
    def stop(*_):
        raise KeyboardInterrupt

    Path("other.csv").write_text("".join(Path("houses.csv").read_text().splitlines(True)[:60]))
    with monkeypatch.context() as patch:
        patch.setattr(Contents, "write", stop)
        assert cli("run", *arguments, "output.dir=out").status == 130


def test_an_edited_config_is_refused(houses, cli, monkeypatch):
    stop_before_writing(cli, monkeypatch, *houses)
    config = Path("out/config.yaml")
    config.write_text(config.read_text().replace("seed: 0", "seed: 5"))
    assert "has been edited" in cli("resume", "out").err


def test_swapped_files_are_refused(houses, cli, monkeypatch):
    stop_before_writing(cli, monkeypatch, *houses, "dataset.test_path=other.csv")
    swapped = "dataset.path=other.csv", "dataset.test_path=houses.csv"
    assert "changed places" in cli("resume", "out", *swapped).err


def test_a_file_that_the_sweep_had_not_reached_must_not_change(houses, cli, monkeypatch):
    stop_before_writing(cli, monkeypatch, "-m", *houses, "dataset.path=houses.csv,other.csv")
    Path("other.csv").write_text(Path("other.csv").read_text().replace("east", "west"))
    assert "other.csv had sha256" in cli("resume", "out").err


def test_a_checkpoint_restores_the_work_that_a_time_limit_allowed():
    def limited(context):
        context.within("fold 1").record("nodes", 7)
        return {"scores": np.ones(1)}

    checkpoints = {}
    for function in limited, None:
        context = Context(checkpoints=checkpoints)
        trial = context.within("trial 1")
        assert list(trial.checkpointed(function, trial)) == ["scores"]
        assert context.work == {"trial 1/fold 1/nodes": 7}


@pytest.mark.slow
def test_a_clicks_run_resumes(cli, tables_in):
    clicks = ["generated-ratings", "dataset.target=null", "model=ease", "output.report=false"]
    statuses, [*folders, whole] = broken("SIGKILL", 9, [*clicks, "split.folds=3"])
    assert statuses[0] == -signal.SIGKILL
    for folder in folders:
        assert cli("resume", folder).status == 0
        assert tables_in(folder) == tables_in(whole)
