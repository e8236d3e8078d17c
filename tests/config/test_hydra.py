"""Hydra's habits, held to Hydra itself where it has an answer."""

import random
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import hydra
import pytest
import yaml
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf

from foldwise.config import hydra_api
from foldwise.config.building import build
from foldwise.config.search_path import CONF
from foldwise.core.errors import InputError
from foldwise.execution.experiment import Experiment
from foldwise.execution.study import compose_study

COMPOSES_AFRESH = True
DATA = ["dataset.path=a.csv", "dataset.target=y"]
GLOBAL = "# @package _global_\n"
REST = "selection: none, search: none, ranking: top_n, launcher: local"
TREE = {
    "base": f"defaults: [dataset: diabetes, split: kfold, model: ridge, {REST}, _self_]\n"
    "model: {alpha: 2}\nseed: 1",
    "self_first": f"defaults: [_self_, dataset: diabetes, split: kfold, model: strong, {REST}]\n"
    "model: {alpha: 2}\nsplit: {folds: 9}\nseed: 4",
    "child": "defaults: [base, _self_, override split: holdout]\nseed: 2",
    "under": "defaults: [_self_, child]\nseed: 3\nquestion: Kept?",
    "over_self_first": "defaults: [self_first, _self_]\nsplit: {repeats: 2}",
    "packaged": "defaults: [base, shared/square@features, features: logs, shared/seeded, _self_]",
    "slotted": "defaults: [base, experiment: null, _self_]\nseed: 8",
    "template": "defaults: [_self_, data: own, split: kfold, model: ols, "
    f"{REST}, experiment: null]",
    "data/own": "# @package dataset\npath: https://example.invalid/a.csv\ntarget: y",
    "experiment/more/folds": GLOBAL + "defaults: [/experiment/sparse]\nsplit: {folds: 3}",
    "special": "defaults: [base, optional pair: '${model}_${split}', _self_]",
    "pair/lasso_holdout": GLOBAL + "seed: 77",
    "shared/square": "degree: 2\nscale: minmax",
    "shared/seeded": GLOBAL + "seed: 11",
    "features/logs": "log1p: [bmi]\nscale: standard",
    "features/cubic": "defaults: [logs]\ndegree: 3",
    "model/strong": "defaults: [ridge, _self_]\nalpha: 50",
    "model/weak": "defaults: [_self_, ridge]\nalpha: 0.1",
    "debug/quick": GLOBAL + "defaults: [override /split: holdout]\nseed: 5",
    "experiment/sparse": GLOBAL + "defaults: [override /model: lasso]\nmodel: {alpha: 4}\nseed: 6",
}


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def composed(*arguments, experiment=None):
    [job] = compose_study(experiment, arguments).jobs
    return job.experiment


def swept(*arguments):
    return [tuple(job.swept.values()) for job in compose_study(None, arguments, True).jobs]


@pytest.fixture
def tree():
    for name, text in TREE.items():
        write(f"tree/{name}.yaml", text)
    return Path("tree").absolute()


def by_hydra(tree, name, overrides):
    with hydra.initialize_config_dir(str(tree), version_base="1.3"):
        config = hydra.compose(name, [f"hydra.searchpath=['file://{CONF}']", *overrides])
    return build(Experiment, OmegaConf.to_container(config, resolve=True))


@pytest.mark.parametrize(
    "words",
    [
        "base",
        "base model=strong",
        "base model=lasso split=holdout model.folds=3",
        "self_first",
        "self_first model=weak",
        "child",
        "child split=kfold",
        "under",
        "over_self_first",
        "packaged",
        "packaged features=cubic",
        "packaged ~features",
        "base +features=cubic +debug=quick",
        "base +experiment=sparse",
        "base +experiment=sparse model=elastic_net",
        "slotted experiment=sparse",
        "template",
        "template experiment=sparse",
        "template experiment=more/folds model=ridge",
        "special model=lasso split=holdout",
    ],
)
def test_composition_equals_hydras(tree, words):
    name, *overrides = words.split()
    [job] = compose_study(name, overrides, config_dir=tree).jobs
    assert job.experiment == by_hydra(tree, name, overrides)


@pytest.mark.parametrize("name", ["base", "special", "self_first"])
@pytest.mark.parametrize("models", ["ridge,lasso", "weak,lasso,strong"])
def test_each_job_of_a_sweep_equals_hydras(tree, name, models):
    arguments = (
        [f"model={models}", "split=kfold,holdout"] if name != "self_first" else [f"model={models}"]
    )
    for job in compose_study(name, arguments, True, config_dir=tree).jobs:
        assert job.experiment == by_hydra(tree, name, [f"{k}={v}" for k, v in job.swept.items()])


def test_a_sweep_asks_hydra_once_per_option(monkeypatch):
    calls, compose = [], hydra_api.compose
    monkeypatch.setattr(hydra_api, "compose", lambda *a: calls.append(a) or compose(*a))
    assert len(swept(*DATA, "model=ols,ridge,lasso", "split=kfold,loo,holdout", "seed=1,2")) == 18
    assert len(calls) == 5


def test_an_edit_to_a_file_is_seen(tree):
    def alpha():
        return composed("model=strong", experiment="tree/template.yaml").model.alpha

    assert alpha() == 50
    write("tree/model/strong.yaml", TREE["model/strong"].replace("50", "60"))
    assert alpha() == 60
    write("tree/model/ridge.yaml", "name: lasso")
    assert composed("model=strong", experiment="tree/template.yaml").model.name == "lasso"


@pytest.mark.parametrize("name", ["mine.yaml", "outer.yaml"])
def test_a_choice_by_the_environment_is_made_afresh(monkeypatch, name):
    write("mine.yaml", "defaults:\n  - diabetes\n  - model: ${oc.env:MODEL}")
    write("outer.yaml", "defaults: [mine.yaml]")
    for model in "ridge", "lasso":
        monkeypatch.setenv("MODEL", model)
        assert composed(experiment=name).model.name == model


def test_removing_the_target_of_ratings_gives_the_default_model_of_clicks():
    assert composed("dataset=generated-ratings", "~dataset.target").model.name == "auto_ranker"


def test_a_calling_programs_hydra_is_left_as_it_was(tree):
    with hydra.initialize_config_dir(str(tree), version_base="1.2"):
        assert composed().dataset.source.embedded == "diabetes"
        assert hydra.compose("shared/seeded").seed == 11
        assert str(hydra.version.getbase()) == "1.2"
    composed()
    assert not GlobalHydra.instance().is_initialized()


@pytest.mark.parametrize(
    "flags",
    [
        "--config-dir tree --config-name child",
        "-cd tree -cn child.yaml",
        "--config-name child",
        "--config-dir conf",
    ],
)
def test_cfg_job_prints_the_config_and_reads_no_data(cli, tree, flags):
    write("conf/child.yaml", "defaults: [../tree/child.yaml]")
    write("conf/config.yaml", "defaults: [child]")
    result = cli("run", *flags.split(), "--cfg", "job", "dataset.path=absent.csv")
    config = yaml.safe_load(result.out)
    assert (result.status, config["seed"], config["split"]["name"]) == (0, 2, "holdout")
    assert not Path("outputs").exists()


def test_experiments_are_a_group():
    write("conf/experiment/mine.yaml", GLOBAL + "dataset: {path: d.csv, target: y}\nmodel: lasso")
    write("d.csv", "")
    study = compose_study(None, ["+experiment=mine"])
    assert (study.name, study.jobs[0].experiment.dataset.path) == (
        "mine",
        str(Path.cwd() / "d.csv"),
    )
    assert composed("+experiment=playstore") == composed(experiment="playstore")
    jobs = compose_study(None, ["+experiment=mine,diabetes"], sweep=True).jobs
    assert [job.experiment.model.name for job in jobs] == ["lasso", "ols"]


def test_a_files_own_choice_beats_that_of_a_file_it_builds_on_wherever_it_stands():
    for entries in "diabetes, model: lasso", "model: lasso, diabetes":
        assert composed(experiment=write("s.yaml", f"defaults: [{entries}]")).model.name == "lasso"


def test_a_project_may_keep_its_data_beside_its_configs():
    write("configs/data/own.yaml", "# @package dataset\npath: data/d.csv\ntarget: y")
    write("configs/config.yaml", "defaults: [data: own]")
    write("configs/jobs/nightly.yaml", "")
    path = Path(write("data/d.csv", "")).absolute()
    [job] = compose_study(None, ["jobs=2"], config_dir=Path("configs").absolute()).jobs
    assert (job.experiment.dataset.path, job.experiment.jobs) == (str(path), 2)


def test_removing_a_group_puts_it_back_to_its_default():
    text = "defaults: [diabetes, selection: forward, model: ridge]\nselection: {max_size: 2}"
    [job] = compose_study(write("s.yaml", text), ["~selection", "~model"]).jobs
    assert job.experiment == composed() and "model" in job.config.unchosen
    assert "model" not in compose_study("s.yaml", []).jobs[0].config.unchosen


def test_hydras_folders_are_the_output_folder():
    both = ["hydra.run.dir=one/${seed}", "hydra.sweep.dir=many,too"]
    assert composed(*both).output.dir == str(Path.cwd() / "one/0")
    assert compose_study(None, both, True).jobs[0].experiment.output.dir.endswith("many,too")
    study = write("far/s.yaml", "defaults: [diabetes]\nhydra: {run: {dir: filed}}")
    assert composed(experiment=study).output.dir == str(Path.cwd() / "filed")
    assert composed("output.dir=typed", experiment=study).output.dir.endswith("typed")


@pytest.mark.parametrize(
    ("argument", "text", "way"),
    [
        ("hydra/launcher=joblib", "defaults: [override hydra/launcher: joblib]", "launcher=dask"),
        ("hydra.sweeper.n_trials=5", "hydra: {sweeper: {n_trials: 5}}", "search=tpe"),
        ("hydra.job.chdir=true", "hydra: {job: {chdir: true}}", "never changes"),
        ("hydra.searchpath=[a]", "hydra: {searchpath: [a]}", "--config-dir"),
        ("hydra.callbacks.x=1", "hydra: {callbacks: {x: 1}}", "output.dir"),
        ("question=${hydra:job.name}", "question: ${hydra.job.name}", "named after"),
    ],
)
def test_hydras_other_keys_name_foldwises_way(argument, text, way):
    for name, arguments in (None, [argument]), (write("s.yaml", text), DATA):
        with pytest.raises(InputError, match=f"does not use hydra.*{way}"):
            compose_study(name, arguments)


def test_interpolation_sees_defaults_and_one_time():
    write("conf/model/bare.yaml", "name: ridge")
    text = "question=${seed} ${features.degree} ${model.folds} ${now:%Y}"
    assert composed(*DATA, "model=bare", text).question == f"0 1 5 {datetime.now().year}"
    jobs = compose_study(None, ["question=${now:%f}", "seed=1,2,3"], sweep=True).jobs
    assert len({job.experiment.question for job in jobs}) == 1


def test_glob_sweeps_the_options_that_suit():
    study = compose_study(None, [*DATA, "model=glob(*)"], sweep=True)
    models = {job.experiment.model.name for job in study.jobs}
    assert {"ols", "lasso"} <= models and "als" not in models and "model=als" in study.notes[0]
    ratings = swept(*DATA, "dataset.user=u", "dataset.item=i", "model=glob(*)")
    assert ("als",) in ratings and ("ols",) not in ratings
    for mistake in "split.folds=1,5", "model.alpha=-1", "model.alhpa=1":
        with pytest.raises(InputError):
            swept(*DATA, "model=glob(*)", mistake)


def test_glob_leaves_out_what_cannot_predict_this_target(cli, houses):
    glob = "model=glob([ols,logistic,glm,als])"
    result = cli("run", "-m", *houses, "dataset.target=district", glob, "output.dir=out")
    assert result.status == 0 and "model=als" in result.err and "model=ols" in result.err
    assert "logistic" in result.out and "ols" not in result.out


def test_an_edited_option_also_applies_when_the_data_chooses_it(cli, houses):
    write("conf/model/logistic.yaml", "errors: hc1")
    assert cli("run", *houses, "dataset.target=district", "output.dir=out").status == 0
    model = yaml.safe_load(Path("out/config.yaml").read_text())["model"]
    assert (model["name"], model["errors"]) == ("logistic", "hc1")


def test_ranges_are_exact_and_sorting_only_orders_them():
    generator = random.Random(0)
    cases = [(1, 4, 1), (13, 0, -5)]
    for _ in range(4):
        low, high = sorted(generator.sample(range(40), 2))
        step = generator.randint(1, 7)
        cases.append(generator.choice([(low, high, step), (high, low, -step)]))
    for case in cases:
        for key, scale in ("seed", 1), ("model.alpha", 10):
            kind = int if scale == 1 else float
            expected = [kind(Fraction(number, scale)) for number in range(*case)]
            call = f"range({','.join(str(kind(Fraction(n, scale))) for n in case)})"
            for text, values in (
                (call, expected),
                (f"sort({call})", sorted(expected)),
                (f"sort({call}, reverse=true)", sorted(expected, reverse=True)),
            ):
                found = compose_study(None, ["model=ridge", f"{key}={text}"], True).jobs
                alphas = [
                    j.experiment.seed if scale == 1 else j.experiment.model.alpha for j in found
                ]
                assert alphas == values, text


def test_a_path_with_a_comma_is_taken_whole_or_shown_quoted():
    for name in "year=2020/a,b.csv", "a.csv", "b.csv":
        write(name, "")
    [job] = compose_study(None, [*DATA, "dataset.path=year=2020/a,b.csv"], sweep=True).jobs
    assert job.experiment.dataset.path.endswith("a,b.csv")
    assert swept(*DATA, "dataset.path=a.csv,b.csv") == [("a.csv",), ("b.csv",)]
    with pytest.raises(InputError, match=r"dataset.path='c,d.csv'"):
        swept(*DATA, "dataset.path=c,d.csv")


@pytest.mark.parametrize(
    "words",
    ["got/config.yaml", "mine.yaml", "--config-dir got", "+experiment=got/config.yaml"],
)
def test_a_stored_config_is_neither_interpolated_nor_imported(cli, monkeypatch, words):
    monkeypatch.setenv("SECRET", "hunter2")
    monkeypatch.syspath_prepend(
        Path(write("site/planted.py", "open('ran', 'w')")).parent.absolute()
    )
    model = "model: {name: sklearn, estimator: planted.Model}"
    write("got/config.yaml", f"defaults: [diabetes]\nquestion: ${{oc.env:SECRET}}\n{model}")
    write("got/manifest.json", "{}")
    write("mine.yaml", "defaults: [got/config.yaml]")
    for command, status in ("run", 2), ("show", 0):
        result = cli(command, *words.split())
        assert (result.status, Path("ran").exists()) == (status, False)
        assert "--trust" in result.err and "hunter2" not in result.out
    trusted = cli("run", "--trust", "--cfg", "job", *words.split())
    assert yaml.safe_load(trusted.out)["question"] == "${oc.env:SECRET}"


def test_a_stored_config_that_links_out_of_its_folder_is_not_read(symbolic_links):
    write("got/run.log", "")
    Path("got/config.yaml").symlink_to(Path(write("private.yaml", "seed: 1")).absolute())
    with pytest.raises(InputError, match="leads out"):
        compose_study("got/config.yaml", [])


def test_a_log_beside_ones_own_file_does_not_make_it_stored():
    write("run.log", "")
    assert (
        composed(experiment=write("s.yaml", "defaults: [diabetes]\nquestion: a${seed}")).question
        == "a0"
    )
