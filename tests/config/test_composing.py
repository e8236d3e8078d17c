from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.api import _as_override
from foldwise.config.building import build, dump
from foldwise.config.documents import read_document, to_yaml
from foldwise.config.limits import Limits
from foldwise.config.search_path import CONF, EXPERIMENTS, yaml_files
from foldwise.core.errors import InputError
from foldwise.execution.experiment import Experiment
from foldwise.execution.study import compose_data, compose_study

DATA = ["dataset.path=a.csv", "dataset.target=y"]


def composed(*arguments, experiment=None):
    [job] = compose_study(experiment, arguments).jobs
    return job.experiment


def refusal(*arguments, experiment=None, sweep=False):
    with pytest.raises(InputError) as caught:
        compose_study(experiment, arguments, sweep)
    return str(caught.value)


def write(name, text, encoding="utf-8"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return name


@pytest.mark.parametrize("name", yaml_files(EXPERIMENTS))
def test_bundled_experiments_survive_being_stored(name):
    for job in compose_study(name, []).jobs:
        assert job.experiment.question.endswith("?")
        stored = write("stored.yaml", to_yaml(dump(job.experiment)))
        assert build(Experiment, read_document(Path(stored), Limits())) == job.experiment


def test_the_data_sections_compose_without_a_target_or_a_valid_model():
    name, config = compose_data(None, ["dataset.path=sales.csv"])
    assert (name, config.dataset.target) == ("sales", None)
    text = "dataset: {path: a.csv}\nsplit: group\nsweep: ['dataset.target=x,y']"
    assert compose_data(write("s.yaml", text), [])[1].dataset.target == "x"
    with pytest.raises(InputError, match="Did you mean 'cleaning'"):
        compose_data(write("s.yaml", "clening: {}"), [])


def test_an_edit_to_an_options_file_takes_effect():
    text = (CONF / "model/ridge.yaml").read_text()
    write("conf/model/ridge.yaml", text.replace("alpha: auto", "alpha: 7"))
    assert composed(*DATA, "model=ridge").model.alpha == 7


def test_a_path_alone_takes_nothing_from_another_dataset():
    assert composed().dataset.source.embedded == "diabetes"
    own = composed(*DATA)
    assert (own.dataset.source, own.question, own.model.name) == (None, "", "ols")


def test_ratings_start_with_their_own_model():
    assert composed(*DATA, "dataset.user=u", "dataset.item=i").model.name == "blend"


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("modle=ridge", "Unknown key 'modle'. Did you mean 'model'?"),
        ("split.fold=3", "Unknown key 'split.fold' for split=kfold. Did you mean 'split.folds'?"),
        ("dataset.source.ulr=x", "Did you mean 'dataset.source.url'?"),
        ("degree=2", "Did you mean 'features.degree'?"),
        ("model.alpha=1", "It is a setting of"),
        ("model=rigde", "model=rigde is not an option. Did you mean 'ridge'?"),
        ("model=ols,ridge", "add -m"),
        ("features.degree=1,2", "add -m"),
        (
            "split.folds=1",
            "split.folds=1 is not valid: it must be a whole number that is at least 2",
        ),
        ("split.folds=2.5", "must be a whole number"),
        ("split.shuffle=maybe", "true or false"),
        ("features.impute=medain", "Did you mean 'median'?"),
        ("seed=null", "seed needs a value"),
        ("split=group", "split.column needs a value"),
        ("model=item_knn", "is for ratings tasks, but this is a tabular task"),
        ("cleaning.rules=[{kep: a > 1}]", "Did you mean 'keep'?"),
        ("dataset.target=null", "dataset.target is missing"),
        ("just words", "is not a setting"),
        ("dataset.path=d\udce9.csv", "holds bytes that are not UTF-8"),
        ("question=${nowhere}", "Cannot resolve question"),
    ],
)
def test_an_error_names_the_key_and_the_fix(argument, expected):
    assert expected in refusal(*DATA, argument)


@pytest.mark.parametrize(
    "name", ["Prix_é", "my data (1)", "[kg] net", "a=b", "a,b", "010", "no", "1e3", "it's"]
)
def test_names_on_the_command_line_are_literal(name):
    experiment = composed(f"dataset.path=year=2020/{name}.csv", f"dataset.target={name}")
    assert experiment.dataset.target == name
    assert experiment.dataset.path == str(Path.cwd() / "year=2020" / f"{name}.csv")


def test_a_tilde_is_home_only_when_it_stands_alone():
    assert composed(*DATA, "dataset.path=~/d.csv").dataset.path == str(Path.home() / "d.csv")
    assert composed(*DATA, "dataset.path=~d.csv").dataset.path == str(Path.cwd() / "~d.csv")


def test_lists_take_odd_names():
    experiment = composed(*DATA, "features.drop=[Price (USD), size [m2],'a,b',010,it's]")
    assert experiment.features.drop == ("Price (USD)", "size [m2]", "a,b", "010", "it's")


NAMES = st.text(st.sampled_from("ab1 ,:=[]{}()'\"é~#-"), min_size=1, max_size=8)


@given(st.lists(NAMES, max_size=4), NAMES)
def test_any_name_survives_an_override(drop, target):
    experiment = composed(
        *DATA, f"features.drop={_as_override(drop)}", f"dataset.target={_as_override(target)}"
    )
    assert (experiment.features.drop, experiment.dataset.target) == (tuple(drop), target)


@given(st.text(st.sampled_from("ab1.,:=[]{}()'\"\\ ~+$*"), max_size=12), st.booleans())
def test_any_override_is_taken_or_refused_as_bad_input(text, sweep):
    for key in (
        "features.drop",
        "split",
        "split.folds",
        "cleaning.rules",
        "search.space.model.alpha",
    ):
        try:
            assert compose_study(
                None, [*DATA, "model=ridge", "search=grid", f"{key}={text}"], sweep
            ).jobs
        except InputError as error:
            assert str(error)


def test_a_file_is_read_wherever_it_lies():
    text = """
defaults:
  - override /model: ridge
  - split: holdout
dataset: {path: data/apps.csv, target: no}
features: {drop: [010, 1e3, null, 2020-01-01]}
model: {alpha: 1e-3}
output: {dir: "runs/${seed}"}
"""
    experiment = composed("seed=4", experiment=write("far/away/study.yml", text))
    assert experiment.dataset.path == str(Path.cwd() / "far/away/data/apps.csv")
    assert experiment.output.dir == str(Path.cwd() / "far/away/runs/4")
    assert experiment.dataset.target == "no"
    assert experiment.features.drop == ("010", "1e3", "null", "2020-01-01")
    assert (experiment.model.alpha, experiment.split.name) == (0.001, "holdout")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows(encoding):
    write("data/a.csv", "")
    text = "dataset:\r\n  path: data\\a.csv\r\n  target: Größe\r\n"
    dataset = composed(experiment=write("study.yaml", text, encoding)).dataset
    assert (dataset.target, dataset.path) == ("Größe", str(Path.cwd() / "data/a.csv"))


@pytest.mark.parametrize("folder", ["study", "study/conf", "conf"])
def test_own_options_come_before_bundled_ones(folder):
    write(f"{folder}/dataset/diabetes.yml", "path: mine.csv\ntarget: 010")
    write(f"{folder}/mine.csv", "")
    write(f"{folder}/model/strong.yaml", "defaults: [ridge]\nalpha: 50")
    experiment = composed(
        "model=strong", experiment=write("study/s.yaml", "defaults: [dataset: diabetes]")
    )
    assert experiment.dataset.path == str(Path.cwd() / folder / "mine.csv")
    assert (experiment.dataset.target, experiment.model.name, experiment.model.alpha) == (
        "010",
        "ridge",
        50,
    )


def test_a_file_can_build_on_another():
    experiment = composed(experiment=write("s.yaml", "defaults: [diabetes]\nmodel: ridge"))
    assert (experiment.dataset.source.embedded, experiment.model.name) == ("diabetes", "ridge")
    assert "includes itself" in refusal(experiment=write("loop.yaml", "defaults: [loop]"))


def test_swapping_an_option_sets_its_settings_aside():
    text = "defaults: [diabetes, model: ridge]\nmodel: {alpha: 3}\nsweep: ['model.alpha=1,2']"
    study = compose_study(write("s.yaml", text), ["model=ols"])
    assert [job.experiment.model.name for job in study.jobs] == ["ols"]
    assert any("model.alpha is set aside for model=ols" in note for note in study.notes)
    typo = write("typo.yaml", text.replace("{alpha", "{alhpa"))
    assert "model.alhpa" in refusal("model=ols", experiment=typo)


def test_a_tilde_puts_a_key_back_to_its_default():
    study = write("s.yaml", "defaults: [diabetes]\nsplit: {folds: 3}")
    assert composed("~split.folds", "+seed=2", experiment=study).split.folds == 5


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seed: 1\nseed: 2", "line 2: 'seed' is given twice"),
        ("dataset:\n\tpath: a", "Indent with spaces"),
        ('dataset:\n  path: "C:\\data\\qa.csv"', "Windows path"),
        ("features: {drop: [a, b}", "line 1"),
        ("- a\n- b", "must hold settings"),
        ("\x00\x01", "not a YAML text file"),
        ("defaults: [modle: ridge]", "Did you mean 'model'?"),
        ("a: " + "[" * 40 + "]" * 40, "limits.yaml_depth"),
        ("a: " + "[" * 100_000, "nesting"),
        ("a: &a [*a]", "limits.yaml_depth"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
            "limits.yaml_values",
        ),
    ],
    ids=range(11),
)
def test_broken_yaml(text, expected):
    assert expected in refusal(experiment=write("s.yaml", text))


def test_yaml_limits_can_be_set():
    assert "limits.yaml_depth" in refusal("limits.yaml_depth=1")


def test_a_stored_config_reads_no_environment(monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    text = "defaults: [diabetes]\nquestion: ${oc.env:SECRET}"
    assert composed(experiment=write("own/config.yaml", text)).question == "hunter2"
    write("run/run.log", "")
    assert composed(experiment=write("run/config.yaml", text)).question == "${oc.env:SECRET}"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["model=ols,ridge", "model.alpha=0.1,1"], [("ols",), ("ridge", "0.1"), ("ridge", "1")]),
        (["model=ols,ridge", "model.alpha=1"], [("ols",), ("ridge",)]),
        (["split.folds=range(2,7,2)"], [("2",), ("4",), ("6",)]),
        (["split=glob([k*,hold*])"], [("holdout",), ("kfold",)]),
        (["features.drop=[a,b],[c]"], [("[a,b]",), ("[c]",)]),
        (
            ["dataset.target=Größe,'a,b',x (y)", "dataset.decimal=,"],
            [("Größe",), ("a,b",), ("x (y)",)],
        ),
    ],
)
def test_sweeps_expand(arguments, expected):
    jobs = compose_study(None, [*DATA, *arguments], sweep=True).jobs
    assert [tuple(job.swept.values()) for job in jobs] == expected


def test_a_sweep_is_checked_whole():
    assert "split.folds=1 is not valid" in refusal(*DATA, "split.folds=3,4,1", sweep=True)
    assert "model.alpha" in refusal(*DATA, "model=ols,mean", "model.alpha=1,2", sweep=True)
    assert "limits.sweep_jobs" in refusal(*DATA, "seed=range(0,1000000000000)", sweep=True)
    assert "limits.sweep_jobs" in refusal(*DATA, "seed=1,2,3", "limits.sweep_jobs=2", sweep=True)


def test_the_command_line_overrules_the_sweep_in_a_file():
    study = write(
        "s.yaml", "defaults: [diabetes]\nsweep:\n  - features.degree=1,2\n  - seed: [1, 2, 3]"
    )
    assert len(compose_study(study, []).jobs) == 6
    assert len(compose_study(study, ["seed=9"]).jobs) == 2
    assert not compose_study(study, ["seed=9", "features.degree=1"]).is_sweep
