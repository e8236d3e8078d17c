"""Windows' shells, paths and code pages, and the libraries that foldwise shares with its caller."""

import json
import logging
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from omegaconf import OmegaConf

import foldwise
from foldwise.config.interpolation import Interpolator, with_literal_separators
from foldwise.core import shell
from foldwise.core.buffers import arrow_reader
from foldwise.tabular.learners import boosting

COMPOSES_AFRESH = True
WORDS = [
    *("plain", "two words", "a=[x, y]", "it's", "l\u2019an", 'say "hi" now', "", "a&b|c>d", "^(!)"),
    *("%PATH%", "50%", "$HOME", "`n", "@x", "~key", "{a:1};b", r"C:\My runs\1", "é"),
]
SHELL_OPTIONS = {"bash": "-c", "cmd": "/c", "powershell": "-Command", "pwsh": "-Command"}


@pytest.mark.parametrize("name", SHELL_OPTIONS)
def test_a_printed_command_reaches_the_program_word_for_word(monkeypatch, name):
    if not shutil.which(name) or (name == "bash" and os.name == "nt"):
        pytest.skip(f"this system has no {name}")
    if name == "powershell" and not subprocess.check_output([name, "-Command", "1"]):
        pytest.skip("Wine's PowerShell is a stub")
    monkeypatch.setattr(shell, "_users_shell", lambda: name)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    Path("words.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    # PowerShell 5 drops an empty argument.
    words = [word for word in WORDS if word or name != "powershell"]
    line = shell.shell_command("python", "words.py", *words)
    call = f"cmd /c {line}" if name == "cmd" else [name, SHELL_OPTIONS[name], line]
    assert json.loads(subprocess.check_output(call)) == words


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["foldwise.exe", "PWSH.EXE", "cmd.exe", None], "pwsh"), (["python.exe", None], "cmd")],
)
def test_windows_shell_is_the_nearest_among_the_readable_ancestors(monkeypatch, names, expected):
    ancestors = [Mock(**{"name.side_effect": [name or OSError()]}) for name in names]
    monkeypatch.setattr(shell, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr("psutil.Process.parents", lambda _: ancestors)
    assert shell._users_shell.__wrapped__() == expected


def test_a_backslash_before_an_interpolation_can_be_a_separator():
    document = {"seed": 7, "output": {"dir": r"C:\runs\${seed}\${seed}"}, "note": r"\${seed}"}
    resolved = Interpolator().resolve(
        document if os.name == "nt" else with_literal_separators(document), dict
    )
    assert (resolved["output"]["dir"], resolved["note"]) == (r"C:\runs\7\7", "${seed}")


def test_an_interpolated_folder_is_made_with_this_systems_separator(houses):
    run = foldwise.run(None, [*houses, "seed=7", f"output.dir=runs{os.sep}${{seed}}"])
    assert run.path.samefile("runs/7")


def test_redirected_output_is_utf8_whatever_the_locale(houses):
    run = foldwise.run(None, houses)
    Path("new.csv").write_bytes("area,age,noise,district,who\n80,1,0,east,Łukasz\n".encode())
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": ""}
    call = [sys.executable, "-m", "foldwise", "predict", run.path, "new.csv"]
    written = subprocess.check_output(call, env=os.environ | locale)
    assert "Łukasz".encode() in written and b"\r" not in written


def test_arrow_is_left_holding_no_python_object():
    content = b"a,b\n" + os.urandom(8)
    references = sys.getrefcount(content)
    held = arrow_reader(content).read_buffer()
    assert (held, sys.getrefcount(content)) == (pa.py_buffer(bytearray(content)), references)


# C's exit handlers run after Python has shut down, and the first one registered runs last.
COUNT_THREADS_AT_EXIT = """
import ctypes
libc = ctypes.CDLL(None)
libc.strdup.restype = ctypes.c_void_p
count = libc.strdup(b"ls /proc/$PPID/task >threads")
libc.__cxa_atexit(libc.system, ctypes.c_void_p(count), None)
from foldwise.cli.main import entry
entry()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists its threads in /proc")
def test_no_native_thread_outlives_the_command(houses):
    environment = {key: value for key, value in os.environ.items() if "_NUM_THREADS" not in key}
    run = "run", *houses, "model=gradient_boosting", "split=holdout", "output.dir=out"
    for command in run, ("predict", "out", "houses.csv", "-o", "new.csv"):
        call = [sys.executable, "-c", COUNT_THREADS_AT_EXIT, *command]
        subprocess.run(call, env=environment, check=True, stdout=subprocess.DEVNULL)
        assert len(Path("threads").read_text().split()) == 1


def test_a_run_leaves_the_callers_settings_alone(houses, caplog, monkeypatch):
    import optuna
    from hydra.core.utils import JobRuntime
    from omegaconf.basecontainer import BaseContainer

    monkeypatch.setattr(BaseContainer, "_resolvers", dict(BaseContainer._resolvers))
    monkeypatch.setattr(JobRuntime(), "conf", OmegaConf.create({"name": "theirs"}))
    OmegaConf.register_new_resolver("now", lambda _: "their time", replace=True)
    for name in "optuna", "bs4.dammit":
        caplog.set_level(logging.INFO, name)
    Path("study.yaml").write_text(
        "defaults: [{model: ridge}]\nnote: ${now:%Y}\nquestion: é", "utf-8"
    )
    settings = [*houses, "search=tpe", "search.trials=2", "split=holdout"]
    foldwise.run("study.yaml", settings)  # Importing a library may add warning filters.
    before = dict(os.environ), list(warnings.filters), list(logging.root.handlers)

    assert foldwise.run("study.yaml", settings).config["note"].isdigit()
    assert (dict(os.environ), warnings.filters, logging.root.handlers) == before
    assert OmegaConf.create({"time": "${now:%Y}"}).time == "their time"
    assert JobRuntime().get("name") == "theirs"
    assert optuna.logging.get_verbosity() == logging.getLogger("bs4.dammit").level == logging.INFO


BOOSTING = "model=gradient_boosting", "split=holdout", "jobs=1"


def test_boosting_groups_levels_and_stores_what_every_xgboost_reads():
    random = np.random.default_rng(0)
    levels = random.integers(0, 12, 400)
    frame = pd.DataFrame({"level": [f"l{n}" for n in levels], "y": levels % 2 + random.random(400)})
    frame.to_csv("levels.csv", index=False)
    data = "dataset.path=levels.csv", "dataset.target=y", "output.report=false"
    with np.load(foldwise.run(None, [*data, *BOOSTING]).path / "model/model.npz") as arrays:
        [files] = [arrays[key] for key in arrays if arrays[key].tobytes().startswith(b'{"learner"')]
    learner = json.JSONDecoder().raw_decode(files.tobytes().decode())[0]["learner"]
    assert 1 < max(learner["gradient_booster"]["model"]["trees"][0]["categories_sizes"]) < 12
    assert float(learner["learner_model_param"]["base_score"]) == 0.5


def break_xgboost(monkeypatch, error):
    """Hide XGBoost behind a module that raises `error`, in worker processes too."""
    Path("broken").mkdir()
    Path("broken/xgboost.py").write_text(f"raise {error!r}")
    monkeypatch.syspath_prepend(Path("broken").absolute())
    monkeypatch.delitem(sys.modules, "xgboost", raising=False)


def test_an_xgboost_that_cannot_load_fails_only_its_own_job(cli, houses, monkeypatch):
    break_xgboost(monkeypatch, ImportError("no files"))
    models = "model=gradient_boosting,ols"
    sweep = cli("run", "-m", *houses, models, *BOOSTING[1:], "output.dir=sweep")
    board = foldwise.load("sweep").leaderboard.set_index("model")["status"]
    assert board.to_dict() == {"ols": "complete", "gradient_boosting": "failed"}
    assert (sweep.out + sweep.err).count("pip install --force-reinstall") == 1


def test_a_mac_without_openmp_is_told_how_to_install_it(cli, houses, monkeypatch):
    stored = foldwise.run(None, [*houses, *BOOSTING])
    break_xgboost(monkeypatch, ValueError("Library not loaded: libomp.dylib"))
    monkeypatch.setattr(boosting, "sys", SimpleNamespace(platform="darwin"))
    result = cli("predict", stored.path, "houses.csv")
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "brew install libomp" in result.err
