"""How the user's own code is found, trusted, hashed, sent to workers and blamed."""

import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pytest

import foldwise as fw
from foldwise.core import own_modules
from foldwise.core.own_code import OwnCodeError
from foldwise.core.own_modules import unload_plugins
from foldwise.execution.code.installed import load_installed_plugins
from foldwise.execution.code.loading import code_record
from foldwise.execution.code.snapshot import forget_other_plugins
from foldwise.execution.launch import launch
from foldwise.execution.study import compose_study

MINE = """\
open("imported", "w").close()


def scale(frame, column):
    from helper import FACTOR
    return frame.assign(scaled=frame[column] ** FACTOR)


def miss(actual, predicted):
    return abs(actual - predicted).mean()
"""
PARTS = """\
from dataclasses import dataclass

import numpy as np

from foldwise.parts import Code, FittedModel, Section, TabularModel


class Level(TabularModel):
    name = "level"
    shift: float = 0.0

    def fit(self, design, context):
        print(context.path, file=open("fits", "a"))
        if self.shift == 1 and context.path == "fold 3/":
            open("no such file")
        return FittedLevel(float(design.y.mean()) + self.shift)


@dataclass(frozen=True)
class FittedLevel(FittedModel):
    name = "level"
    value: float

    def predict(self, X):
        return np.full(X.shape[0], self.value)


@Section("Ours", position=50).part("metrics")
def ours(run):
    yield Code("Ours", "A caption.", "drawn by " + "a plugin")
"""
STUDY = """\
dataset: {path: ../houses.csv, target: price}
split: {folds: 4}
output: {report: false}
jobs: 1
"""
CALLS = """\
model: ols
cleaning:
  rules:
    - {_target_: mine.scale, column: area}
metrics:
  - {_target_: mine.miss, better: lower}
"""
LEVEL = "plugins: [my_parts]\nmodel: level\n"


@pytest.fixture(autouse=True)
def study(houses):
    """Experiments in study/, with the user's modules beside them."""
    Path("study").mkdir()
    files = {"mine.py": MINE, "helper.py": "FACTOR = 2", "my_parts.py": PARTS}
    files |= {"calls.yaml": STUDY + CALLS, "level.yaml": STUDY + LEVEL}
    for name, text in (files | {"both.yaml": STUDY + LEVEL + CALLS[11:]}).items():
        Path("study", name).write_text(text)
    yield
    forget_modules()
    own_modules._unload(["mine", "helper", "my_parts", "good"])
    own_modules._imported_by_user.clear()


def forget_modules():
    forget_other_plugins(())
    unload_plugins(["mine"])
    Path("imported").unlink(missing_ok=True)


def edit(name, old, new):
    path = Path("study", name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def fits():
    done = Path("fits").read_text().split("\n")[:-1]
    Path("fits").unlink()
    return done


def test_the_manifest_has_the_hash_of_each_module_and_it_is_known_beforehand():
    before = list(sys.path), list(sys.meta_path)
    [job] = compose_study("study/calls.yaml", []).jobs
    record = code_record(job.experiment)
    assert not Path("imported").exists()
    assert fw.run("study/calls.yaml").manifest["code"] == record
    assert list(record["files"]) == ["helper", "mine"]
    assert record["files"]["helper"]["sha256"] == sha256(b"FACTOR = 2").hexdigest()
    assert (sys.path, sys.meta_path) == before


@pytest.mark.parametrize("is_imported_first", [False, True])
def test_an_edit_between_two_runs_is_what_runs(monkeypatch, is_imported_first):
    if is_imported_first:
        monkeypatch.syspath_prepend("study")
        __import__("helper")
    else:
        fw.run("study/calls.yaml")
    edit("helper.py", "2", "3")
    run = fw.run("study/calls.yaml")
    largest = run.columns.query("column == 'scaled'")["max"].item()
    assert largest == pytest.approx(pd.read_csv("houses.csv")["area"].max() ** 3)
    assert run.manifest["code"]["files"]["helper"]["sha256"] == sha256(b"FACTOR = 3").hexdigest()


def test_a_module_of_the_same_name_in_another_folder_is_another_module():
    shutil.copytree("study", "other")
    Path("other/helper.py").write_text("FACTOR = 0.5")
    first, second = (fw.run(f"{folder}/calls.yaml") for folder in ("study", "other"))
    assert not first.predictions.equals(second.predictions)
    assert fw.reproduce(first.path, trust=True).differences == []
    assert "code" in fw.compare([first, second]).leaderboard


def test_a_file_named_like_a_library_does_not_replace_it():
    Path("study/yaml.py").write_text("raise SystemExit")
    edit("helper.py", "FACTOR", "import yaml\nyaml.safe_load\nFACTOR")
    code = fw.run("study/calls.yaml").manifest["code"]
    assert (list(code["files"]), list(code["packages"])) == (["helper", "mine"], ["PyYAML"])


def test_a_plugin_serves_only_the_runs_that_list_it(houses):
    assert fw.run("study/level.yaml").config["model"]["name"] == "level"
    with pytest.raises(fw.InputError, match="level is not an option"):
        fw.run(overrides=[*houses, "model=level"])
    shutil.copy("study/my_parts.py", ".")
    assert fw.run(overrides=[*houses, "model=level", "plugins=[my_parts]"]).status == "complete"


def test_a_stored_run_imports_nothing_without_trust(cli):
    edit("my_parts.py", "import numpy", 'open("imported", "w").close()\nimport numpy')
    run = fw.run("study/both.yaml").path
    forget_modules()
    config = run / "config.yaml"
    for command in (
        ("run", config),
        ("explore", config),
        ("reproduce", run),
        ("predict", run, "houses.csv"),
        ("explain", run, "houses.csv"),
    ):
        result = cli(*command)
        assert result.status == 2
        assert all(word in result.err for word in ("my_parts", "mine.scale", "--trust"))
    copy = shutil.copytree(run, "copy")
    for command in ("show", config), ("report", run), ("compare", run, copy):
        assert cli(*command).status == 0
    assert not Path("imported").exists()
    assert cli("report", run, "--trust").status == cli("run", config, "--trust").status == 0
    assert "drawn by a plugin" in (run / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("setting", "needs_trust"),
    [
        ("features: {transformers: [{_target_: sklearn.decomposition.PCA}]}", False),
        ("cleaning: {rules: [{_target_: sklearn.utils.shuffle}]}", True),
        ("cleaning: {rules: '[{_target_: mine.scale, column: area}]'}", True),
        ("model: {_target_: sklearn.svm.SVR, kernel: {_target_: mine.miss}}", True),
    ],
)
def test_only_estimators_of_scikit_learn_need_no_trust(cli, setting, needs_trust):
    Path("study/config.yaml").write_text(STUDY + setting)
    Path("study/manifest.json").write_text("{}")
    result = cli("show", "--cfg", "job", "study/config.yaml")
    assert (result.status, "--trust" in result.err) == (0, needs_trust)


def test_a_stored_folder_cannot_stand_in_for_a_module_that_the_user_imported(monkeypatch):
    Path("got").mkdir()
    Path("got/config.yaml").write_text(STUDY + "model: level\nmodule_dirs: [.]")
    Path("got/manifest.json").write_text("{}")
    Path("got/my_parts.py").write_text(MINE)
    monkeypatch.syspath_prepend("study")
    __import__("my_parts")
    run = fw.run("got/config.yaml")
    assert (run.config["plugins"], Path("imported").exists()) == (["my_parts"], False)


def test_a_sweep_works_in_a_new_process_from_another_folder():
    sweep = fw.run("study/both.yaml", ["model.shift=0,2"], sweep=True)
    expected = sweep.predict("houses.csv", trust=True)["predicted"][0]
    script = (
        "import sys; from foldwise.cli.main import main; run, rows = sys.argv[1:]\n"
        "for words in ['predict', run, rows, '-o', 'p.csv'], ['explain', run, rows], "
        "['reproduce', run], ['report', run]: assert main([*words, '--trust']) == 0"
    )
    Path("elsewhere").mkdir()
    Path("elsewhere/runner.py").write_text("raise SystemExit(3)")
    paths = sweep.path.absolute(), Path("houses.csv").absolute()
    subprocess.run([sys.executable, "-c", script, *paths], cwd="elsewhere", check=True)
    assert pd.read_csv("elsewhere/p.csv")["predicted"][0] == pytest.approx(expected)


def test_changed_code_is_named(cli):
    run = fw.run("study/calls.yaml").path
    edit("helper.py", "2", "3")
    for command, status in (("predict", run, "houses.csv"), 2), (("reproduce", run), 1):
        result = cli(*command, "--trust")
        assert (result.status, "helper.py has changed" in result.err) == (status, True)


@pytest.mark.parametrize("sweep", [False, True])
def test_a_fixed_bug_is_resumed_on_request_and_keeps_the_finished_folds(cli, sweep):
    words = ["-m", "model.shift=0,1"] if sweep else ["model.shift=1"]
    failed = cli("run", "study/level.yaml", *words, "output.dir=out")
    assert failed.status == 1 and "Traceback" not in failed.err
    job = Path("out/1" if sweep else "out")
    assert "my_parts.py, line 15: FileNotFoundError" in fw.load(job).manifest["error"]
    edit("my_parts.py", 'open("no such file")', "pass")
    refused = cli("resume", "out", "--trust")
    assert (refused.status, "my_parts.py has changed" in refused.err) == (2, True)
    fits()
    assert cli("resume", "out", "--trust", "--accept-changes").status == 0
    assert fits() == ["fold 3/", "fold 4/", ""]
    manifest = fw.load(job).manifest
    assert manifest["earlier_code"] != [manifest["code"]]
    again = fw.reproduce("out", trust=True)
    assert (again.differences, Path(*again.changed_code).name) == ([], "my_parts.py")


def test_folds_of_rows_that_were_cleaned_otherwise_are_not_kept():
    with pytest.raises(OwnCodeError, match="--accept-changes"):
        fw.run("study/both.yaml", ["model.shift=1", "output.dir=out"])
    edit("my_parts.py", 'open("no such file")', "pass")
    edit("helper.py", "2", "3")
    fits()
    fw.resume("out", trust=True, accept_changes=True)
    assert len(fits()) == 5


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("helper.py", "2", "= 2", r"helper.py, line 1: SyntaxError"),
        ("mine.py", "** FACTOR", "+ frame['x']", r"mine.py, line 6: KeyError"),
        ("mine.py", ".mean()", ".men()", r"mine.py, line 10: AttributeError"),
        ("my_parts.py", "numpy as", "nmpy as", r"my_parts.py, line 3: ModuleNotFoundError"),
        ("my_parts.py", "import numpy as np", "raise SystemExit", r"line 3: SystemExit"),
        ("my_parts.py", "self.value)", "self.val)", r"my_parts.py, line 25: AttributeError"),
    ],
)
def test_an_exception_gives_the_file_and_line(file, old, new, message):
    edit(file, old, new)
    with pytest.raises(OwnCodeError, match=message):
        fw.run("study/both.yaml")


def test_a_broken_section_of_the_report_loses_no_results():
    edit("my_parts.py", '"a plugin"', "1")
    with pytest.raises(OwnCodeError, match=r"my_parts.py, line 30: TypeError"):
        fw.run("study/level.yaml", ["output.report=true", "output.dir=out"])
    assert fw.load("out").status == "complete"


def test_a_function_of_a_notebook_works_there_and_is_explained_elsewhere(houses, monkeypatch):
    notebook = vars(sys.modules["__main__"])
    monkeypatch.setitem(notebook, "rule", lambda frame: frame.assign(one=frame["area"] + 1))
    run = fw.run(overrides=[*houses, "model=ridge", "cleaning.rules=[{_target_: __main__.rule}]"])
    assert len(run.predict("houses.csv", trust=True)) == 120
    notebook["rule"] = lambda frame: frame.assign(one=frame["area"] + 2)
    with pytest.raises(fw.InputError, match=r"__main__.rule has changed"):
        run.predict("houses.csv", trust=True)
    del notebook["rule"]
    with pytest.raises(fw.InputError, match="defined in a notebook or script"):
        fw.reproduce(run.path, trust=True)
    notebook["rule"] = None


def test_an_installed_plugin_needs_no_key_and_a_broken_one_is_skipped(cli, houses, monkeypatch):
    site = Path("site-packages").absolute()
    (info := site / "ours-1.5.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: ours\nVersion: 1.5\n")
    (info / "entry_points.txt").write_text("[foldwise.plugins]\ngood = good\nbad = absent\n")
    (site / "good.py").write_text(PARTS)
    monkeypatch.syspath_prepend(site)
    load_installed_plugins.cache_clear()
    try:
        result = cli("run", *houses, "model=level", "output.dir=out")
        assert (result.status, "plugin 'bad' failed" in result.err) == (0, True)
        assert fw.load("out").manifest["code"] == {"packages": {"ours": "1.5"}}
        assert cli("predict", "out", "houses.csv").status == 0
    finally:
        load_installed_plugins.cache_clear()


def test_dask_workers_that_lack_the_files_are_sent_them(tables_in):
    distributed = pytest.importorskip("distributed")
    local = fw.run("study/both.yaml")
    settings = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster:
        words = ["launcher=dask", f"launcher.address={cluster.scheduler_address}"]
        study = compose_study("study/both.yaml", words)
        sweep = compose_study("study/both.yaml", [*words, "model.shift=0,1"], sweep=True)
        shutil.rmtree("study")
        single, swept = fw.load(launch(study, "")), fw.load(launch(sweep, ""))
    assert tables_in(single.path) == tables_in(swept.path / "0") == tables_in(local.path)
    assert "my_parts.py, line 15" in swept.run(1).manifest["error"]
