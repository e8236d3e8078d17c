"""Folders that come from someone else: with links, damaged, or tampered with."""

import json
import os
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from skops import io

import foldwise
from foldwise.store.checkpoint import Checkpoint
from foldwise.store.files import write_file
from foldwise.store.states import state_files
from tests.marks import with_slow

COMMANDS = [
    ["report", "out", "--tables", "markdown"],
    ["compare", "out", "other", "-o", "compared"],
    ["predict", "out", "houses.csv"],
    ["reproduce", "out"],
    ["resume", "out"],
]


@pytest.fixture
def received(houses):
    foldwise.run(overrides=[*houses, "output.dir=out"])
    shutil.copytree("out", "other")


@pytest.mark.parametrize(
    "name", ["config.yaml", "manifest.json", ".report.html.partial", "model/model.json", "tables"]
)
def test_no_command_goes_through_a_link_out_of_the_folder(symbolic_links, received, cli, name):
    Path("private").mkdir()
    Path("private/file").write_text("SECRET")
    Path("out", name).unlink(missing_ok=True)
    Path("out", name).symlink_to(Path("private" if name == "tables" else "private/file").absolute())
    for command in COMMANDS:
        result = cli(*command)
        assert (result.status, f"{name} is a link out of its folder" in result.err) == (2, True)
    assert {path.name: path.read_text() for path in Path("private").iterdir()} == {"file": "SECRET"}
    assert not Path("compared").exists()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no named pipes in folders")
def test_a_link_to_the_folder_or_within_it_is_fine_and_a_pipe_is_not(received, cli):
    Path("latest").symlink_to("out")
    Path("out/.report.html.partial").symlink_to("metrics.csv")
    assert cli("report", "latest").status == 0
    foldwise.load("out").verify()
    os.mkfifo("out/pipe")
    assert "no ordinary file" in cli("report", "out").err


def test_writing_replaces_a_link_and_not_what_it_points_to(symbolic_links):
    Path("kept").write_text("kept")
    Path("file").symlink_to("kept")
    write_file(Path("file"), "new")
    assert (Path("kept").read_text(), Path("file").read_text()) == ("kept", "new")


@pytest.mark.parametrize("damage", ["cut", "lose"])
def test_each_damaged_file_is_named(received, cli, damage):
    names = list(foldwise.load("out").checksums)
    assert {"predictions.csv", "model/model.json", "model/model.npz"} <= set(names)
    for name in names:
        path = Path("out", name)
        content = path.read_bytes()
        path.unlink() if damage == "lose" else path.write_bytes(content[: len(content) // 2])
        for command in COMMANDS[: 3 if name.startswith("model/") else 2]:
            result = cli(*command)
            assert (result.status, str(Path(name)) in result.err) == (2, True)
        path.write_bytes(content)
    assert not Path("out/report.html").exists()


def test_damage_to_a_format_1_model_is_named_though_it_has_no_checksum(cli):
    fixtures = Path(__file__).parents[1] / "format1"
    for name in "model.npz", "model.json":
        folder = shutil.copytree(fixtures / "ols", name)
        os.truncate(Path(folder, "model", name), 200)
        assert f"{name} is damaged" in cli("predict", folder, fixtures / "new_homes.csv").err


def test_a_manifest_that_lacks_any_key_gives_no_traceback(received, cli):
    manifest = json.loads(Path("out/manifest.json").read_text())
    refused = set()
    for key in manifest:
        Path("out/manifest.json").write_text(json.dumps(manifest | {key: None}))
        results = [cli(*command) for command in (["report", "out"], COMMANDS[2])]
        refused |= {key for result in results if "manifest.json" in result.err}
    assert {"format", "kind", "config", "tables", "target"} <= refused


def test_a_damaged_list_of_jobs_is_named(houses, cli):
    cli("run", "-m", *houses, "model=ols,ridge", "output.dir=out")
    os.truncate("out/jobs.json", 50)
    result = cli("reproduce", "out")
    assert (result.status, "jobs.json is damaged" in result.err) == (2, True)


@pytest.mark.parametrize("damage", ["cut", "header", "one bit"])
def test_a_damaged_checkpoint_is_discarded(damage):
    checkpoint = Checkpoint(Path())
    for number in range(5):
        checkpoint[f"fold {number}"] = {"scores": np.full(2000, 7.25)}
    checkpoint.close()
    content = bytearray(Path("checkpoint.db").read_bytes())
    if damage == "cut":
        del content[5000:]
    elif damage == "header":
        content[0] ^= 1
    else:  # The first match may be a stale copy, in space that SQLite has freed.
        content[content.rindex(np.float64(7.25).tobytes())] ^= 1
    Path("checkpoint.db").write_bytes(content)
    again = Checkpoint(Path())
    assert "fold 0" not in again
    again["fold 0"] = {"scores": np.ones(1)}
    assert again["fold 0"]["scores"] == 1
    again.close()


def loop(tree):
    tree.children_left[0] = 0


def far_child(tree):
    tree.children_right[0] = 10**9


def far_column(tree):
    tree.feature[0] = 10**9


@pytest.mark.parametrize(
    ("estimator", "tamper"),
    [
        ("ensemble.AdaBoostRegressor", lambda e: loop(e.estimators_[0].tree_)),
        ("ensemble.BaggingRegressor", lambda e: far_child(e.estimators_[3].tree_)),
        (
            "ensemble.GradientBoostingRegressor(init='zero')",
            lambda e: far_column(e.estimators_[9, 0].tree_),
        ),
        (
            "ensemble.HistGradientBoostingRegressor",
            lambda e: e._predictors[5][0].nodes["left"].fill(10**9),
        ),
        ("neighbors.KNeighborsRegressor", lambda e: e._tree.get_arrays()[1].fill(10**9)),
    ],
)
def test_a_tampered_tree_is_refused_and_a_sound_one_needs_no_trust(houses, estimator, tamper):
    settings = "model=sklearn", f'model.estimator="sklearn.{estimator}"', "split=none"
    run = foldwise.run(overrides=[*houses, *settings])
    assert run.predict("houses.csv")["predicted"].notna().all()
    state = run.state("model")
    file = state["fit"]["file"]
    loaded = io.loads(file, trusted=io.get_untrusted_types(data=file))
    tamper(loaded)
    state["fit"]["file"] = io.dumps(loaded)
    for name, content in state_files("model/model", state).items():
        (run.path / name).write_bytes(content)
        run.manifest["files"][name] = sha256(content).hexdigest()
    (run.path / "manifest.json").write_text(json.dumps(run.manifest))
    with pytest.raises(foldwise.InputError, match=r"is damaged.*a tree"):
        foldwise.load(run.path).predict("houses.csv")


@pytest.mark.parametrize("edited", with_slow(["mine.py", "helper.py"], ["mine.py"]))
def test_an_estimator_whose_file_has_changed_does_not_predict(houses, edited):
    Path("helper.py").write_text("def scaled(value):\n    return value * 1\n")
    Path("mine.py").write_text(
        "from helper import scaled\n"
        "class Mine:\n"
        "    def fit(self, X, y):\n"
        "        self.mean = y.mean() * 1\n"
        "    def predict(self, X):\n"
        "        return [scaled(self.mean)] * len(X)\n"
    )

    def command(*arguments):
        # With -m, the working folder is on the path.
        call = [sys.executable, "-B", "-m", "foldwise", *arguments]
        return subprocess.run(call, capture_output=True, encoding="utf-8")

    run = command("run", *houses, "model=sklearn", "model.estimator=mine.Mine", "output.dir=out")
    assert run.returncode == 0, run.stderr
    assert command("predict", "out", "houses.csv", "--trust").returncode == 0
    Path(edited).write_text(Path(edited).read_text().replace("* 1", "* 2"))
    result = command("predict", "out", "houses.csv", "--trust")
    assert (result.returncode, f"{edited} has changed" in result.stderr) == (2, True)


def test_a_search_space_cannot_bring_in_an_estimator_without_trust(houses, cli):
    space = "search.space.model.estimator=[sklearn.dummy.DummyRegressor]"
    cli("run", *houses, "model=sklearn", "search=grid", space, "output.dir=out")
    config = Path("out/config.yaml")
    config.write_text(config.read_text().replace("sklearn.dummy.", "stranger."))
    assert "would import stranger.DummyRegressor" in cli("reproduce", "out").err
