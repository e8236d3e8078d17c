import re
import subprocess
import sys
from pathlib import Path

import pytest

from foldwise.cli.completion import completions
from foldwise.cli.main import parser

[COMMANDS] = [action.choices for action in parser()._subparsers._group_actions]


def modules_after(*arguments):
    code = "import sys; from foldwise.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize(
    "arguments", [["--help"], ["run", "split.fold=3"], ["run", "model.alpha=1"], ["list"]]
)
def test_help_and_config_errors_load_nothing_heavy(arguments):
    assert not modules_after(*arguments) & {"numpy", "pandas", "sklearn", "numba", "scipy"}


def test_the_first_run_needs_no_slow_import():
    assert not modules_after("run") & {"sklearn", "statsmodels", "numba", "optuna"}
    assert len(list(Path("outputs/diabetes").glob("*/report.html"))) == 1


def test_a_piped_run_prints_plain_results(houses, cli):
    result = cli("run", *houses, "output.dir=out", "--verbose")
    assert (result.status, result.err) == (0, "")
    assert "\x1b" not in result.out
    assert all(word in result.out for word in ("120", "rmse", "baseline test", "Folder: "))


def test_markup_and_control_codes_in_names_are_printed_as_text(houses, cli):
    text = Path("houses.csv").read_text().replace("district", "[bold]x\x1b[2J")
    Path("houses.csv").write_text(text)
    result = cli("run", *houses, "features.drop=nothing like it")
    assert "[bold]x\\x1b[2J" in result.err


def test_show_gives_a_runnable_config_and_writes_nothing(houses, cli):
    result = cli("show", *houses, "model=ridge", "search=grid")
    assert [path.name for path in Path().iterdir()] == ["houses.csv"]
    for line in "Rows: 120", "Terms: 5", "Fits: 306", "Jobs: 1":
        assert line in result.out
    Path("shown.yaml").write_text(result.out)
    timed = re.compile("Estimated time: .*")
    assert timed.sub("", cli("show", "shown.yaml").out) == timed.sub("", result.out)


def test_list_marks_what_needs_a_download(cli):
    lines = cli("list").out.splitlines()
    marked = {line.split()[0] for line in lines if line.endswith("]")}
    assert "playstore" in marked
    assert "diabetes" not in marked
    assert {"model=", "split=", "search="} <= set(lines)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "nope"],
        ["run", "nope.yaml"],
        ["run", "houses.csv"],
        ["run", "split.folds=1000"],
        ["run", "output.dir=houses.csv/out"],
        ["run", "features.degree=30"],
        ["run", "--fast"],
        ["resume", "."],
        ["reproduce", "nowhere"],
        ["compare", "."],
    ],
    ids=" ".join,
)
def test_bad_input_is_short_and_leaves_no_folder(houses, cli, arguments):
    result = cli(*arguments)
    assert (result.status, result.out) == (2, "")
    assert 0 < len(result.err) < 400
    assert not Path("outputs").exists()


def test_the_help_lists_each_command_once_under_a_job(cli):
    printed = cli("--help").out
    assert sorted(re.findall(r"^  ([a-z]+)  ", printed, re.M)) == sorted(COMMANDS)
    assert "\nuse a saved model:\n  predict " in printed


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_explains_itself(cli, name):
    assert COMMANDS[name].description
    assert all(action.help for action in COMMANDS[name]._actions)
    assert cli(name, "--help").status == 0


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("dia", "diabetes"),
        ("model.al", "model.alpha="),
        ("model=r", "model=ridge"),
        ("features.impute=", "features.impute=mean"),
        ("dataset.path=ho", "dataset.path=houses.csv"),
    ],
)
def test_completion(houses, typed, offered):
    assert offered in completions(typed, False)


def test_files_and_folders_complete():
    Path("studies/old").mkdir(parents=True)
    for name in "one [1].yaml", "one.csv":
        Path("studies", name).touch()
    offered = [word for word in completions("studies/o", False) if word.startswith("studies")]
    assert offered == ["studies/old/", "studies/one [1].yaml"]
    assert completions("dataset.path=studies/one [", True) == ["dataset.path=studies/one [1].yaml"]


def test_a_sweeps_later_values_complete():
    assert "model=ols,ridge" in completions("model=ols,ri", True)


def test_the_file_may_follow_the_settings(cli):
    Path("mine.yaml").write_text("defaults: [diabetes]\nquestion: Mine?")
    assert "question: Mine?" in cli("show", "model=ridge", "mine.yaml").out
