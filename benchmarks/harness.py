"""What every benchmark shares: timing a process, the peers' environments, and the result.

A benchmark is a function of a scratch folder that is marked with `@benchmark` and yields `Result`s.
It runs foldwise and the peer one after the other, and checks that their answers agree. A peer is a
script in `peers/` that prints its answer as JSON on its last line.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("FOLDWISE_DATA", HERE.parents[1] / "shared" / "data"))
ENVIRONMENTS = Path(os.environ.get("FOLDWISE_PEERS", HERE.parent / ".venv-peers"))

BENCHMARKS = {}

# An installed package has its bytecode, so a checkout must not be timed without it.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A repeated timing must fit the model again.
os.environ["FOLDWISE_NO_REUSE"] = "1"


def benchmark(function):
    BENCHMARKS[f"{function.__module__}.{function.__name__}"] = function
    return function


@dataclass(frozen=True)
class Result:
    """One figure of ours beside the peer's, or beside a fixed bound. Lower is better for both."""

    work: str
    peer_name: str
    ours: float
    peer: float
    unit: str = "s"
    target: float = 2
    """The least ratio of the peer's figure to ours that meets the goal."""

    @property
    def ratio(self):
        return self.peer / self.ours


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""
    output: str

    @property
    def answer(self):
        return json.loads(self.output.splitlines()[-1])


def timed(*words, cwd=None):
    """Run a whole process. A small launcher starts it, since a child inherits its parent's peak."""
    with tempfile.NamedTemporaryFile("r") as usage:
        launcher = [sys.executable, "-S", HERE / "measure.py", usage.name]
        done = subprocess.run(
            [str(word) for word in [*launcher, *words]], cwd=cwd, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{words} ended with status {done.returncode}:\n{done.stderr}")
        return Timed(*json.load(usage), done.stdout)


def best_of(times, measure):
    """The quickest of several `Timed`s, which also leaves out a first compile or a cold disk."""
    return min((measure() for _ in range(times)), key=lambda result: result.seconds)


def command(*arguments, cwd=None, times=2):
    """Time `foldwise ARGUMENTS`."""
    return best_of(times, lambda: timed(sys.executable, "-m", "foldwise", *arguments, cwd=cwd))


def timed_run(scratch, *arguments, times=1):
    """Time `foldwise run ARGUMENTS`, and give the timing with the run that it wrote."""
    import foldwise

    def once():
        folders.append(tempfile.mkdtemp(dir=scratch))
        places = f"data_dir={DATA}", f"output.dir={folders[-1]}"
        return command("run", *arguments, *places, cwd=scratch, times=1)

    folders = []
    return best_of(times, once), foldwise.load(folders[-1])


def peer(script, *arguments, environment="sklearn", times=1):
    """Time `peers/SCRIPT` in the environment that `peers/ENVIRONMENT.txt` lists."""
    python = peer_python(environment)
    with tempfile.TemporaryDirectory() as scratch:
        return best_of(
            times, lambda: timed(python, HERE / "peers" / script, *arguments, cwd=scratch)
        )


def peer_python(name):
    wanted = HERE / "peers" / f"{name}.txt"
    folder = ENVIRONMENTS / name
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print(f"Installing the {name} peers in {folder}", file=sys.stderr)
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", wanted], check=True)
        installed.write_text(wanted.read_text())
    return python


def seconds_of(function):
    """Time a call in this process, and give the time with its result."""
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def score_of(run, metric="rmse"):
    return run.metrics.set_index(["predictor", "part", "metric"])["value"]["model", "test", metric]


def agree(ours, theirs, tolerance=1e-8):
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, err_msg="The answers differ.")
