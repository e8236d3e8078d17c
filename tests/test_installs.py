"""Machines unlike ours: containers, upgraded installs, other versions of the libraries."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import foldwise
from foldwise.core import machine

ROOT = str(Path(__file__).parents[1] / "runner")


def python(source, **environment):
    Path("script.py").write_text(source)
    environment = os.environ | {"PYTHONPATH": ROOT} | environment
    call = [sys.executable, "-B", "script.py"]
    return subprocess.run(call, capture_output=True, text=True, env=environment, timeout=120)


@pytest.fixture
def call_a_kernel():
    """A script whose kernel has a constant from another file compiled in."""
    Path("parts").mkdir()
    Path("parts/constants.py").write_text("STEP = 1\n")
    Path("parts/adding.py").write_text(
        "from foldwise.core.compiling import kernel\n"
        "from foldwise.core.constants import STEP\n"
        "@kernel\n"
        "def add(x):\n"
        "    return x + STEP\n"
    )
    return (
        "import foldwise.core\n"
        "foldwise.core.__path__.append('parts')\n"
        "from foldwise.core.adding import add\n"
        "from numba.core.event import install_recorder\n"
        "with install_recorder('numba:compile') as compiled:\n"
        "    print(add(1), 'compiled' if compiled.buffer else 'cached')\n"
    )


def test_a_kernel_is_compiled_again_when_a_file_that_it_uses_changes(call_a_kernel):
    assert [python(call_a_kernel).stdout for _ in range(2)] == ["2 compiled\n", "2 cached\n"]
    Path("parts/constants.py").write_text("STEP = 50\n")
    assert python(call_a_kernel).stdout == "51 compiled\n"


@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbc", 0.5)])
def test_a_damaged_cache_file_is_replaced(call_a_kernel, suffix, kept):
    python(call_a_kernel)
    [file] = Path("parts").rglob(f"*.{suffix}")
    os.truncate(file, int(kept * file.stat().st_size))
    assert [python(call_a_kernel).stdout for _ in range(2)] == ["2 compiled\n", "2 cached\n"]


def test_a_kernel_runs_where_no_cache_can_be_written(call_a_kernel):
    # A file where each folder should be stops root too, which permissions would not.
    Path("parts/__pycache__").touch()
    Path("home").touch()
    nowhere = {"HOME": "home", "XDG_CACHE_HOME": "home/cache", "NUMBA_CACHE_DIR": ""}
    assert python(call_a_kernel, **nowhere).stdout == "2 compiled\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "20000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(monkeypatch, files, expected):
    Path("cpu").mkdir()
    for name, text in files.items():
        Path(name).write_text(text)
    monkeypatch.setattr(machine, "_CGROUP", Path())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert machine.available_cores.__wrapped__() == expected


def test_the_embedded_data_has_one_checksum_under_every_scikit_learn():
    [file] = foldwise.run(overrides=["output.report=false"]).manifest["data"]
    assert file["sha256"].startswith("10e9c8469078be7a")


def test_a_sweep_finishes_after_its_parent_has_used_openmp(houses):
    Path("threaded.py").write_text(
        "from sklearn.ensemble import HistGradientBoostingRegressor\n"
        "from threadpoolctl import threadpool_limits\n"
        "class Threaded(HistGradientBoostingRegressor):\n"
        "    def fit(self, X, y):\n"
        "        with threadpool_limits(2, 'openmp'):\n"
        "            return super().fit(X, y)\n"
    )
    settings = [*houses, "model=sklearn", "model.estimator=threaded.Threaded", "split=holdout"]
    result = python(
        "import foldwise, threaded\n"
        "if __name__ == '__main__':\n"
        "    threaded.Threaded(max_iter=2).fit([[x] for x in range(100)], range(100))\n"
        f"    sweep = foldwise.run(None, {settings} + ['model.params.max_iter=1,2'], sweep=True)\n"
        "    print(*sweep.leaderboard['status'])\n",
        OMP_NUM_THREADS="2",
    )
    assert result.stdout == "complete complete\n"
