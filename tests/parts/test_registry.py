"""Parts are found by name, wherever and whenever they are defined."""

import ast
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import foldwise
from foldwise import parts
from foldwise.config.building import build
from foldwise.execution.study import compose_study
from foldwise.tabular.features.settings import Features

EXAMPLE = Path(__file__).parents[2] / "examples" / "foldwise-example" / "foldwise_example"
CELL = """
from foldwise import parts

class {title}(parts.TabularModel):
    '''Predict a constant.'''
    name = "{name}"
    value: float = {value}

    def fit(self, design, context):
        import numpy as np
        return parts.FittedLinear(np.append(self.value, np.zeros(len(design.terms))))

class Bias(parts.Metric):
    name, label, meaning = "{name}_bias", "Bias", "the mean error"

    def influence(self, predictions):
        return predictions.errors * {value}
"""


def run_cell(module="__main__", title="Mine", name="mine", value=1):
    exec(CELL.format(title=title, name=name, value=value), {"__name__": module})


def test_running_a_cell_again_replaces_its_parts(houses):
    assert "mine_bias" not in set(foldwise.run(None, houses).metrics["metric"])
    for title, value in ("Mine", 1), ("Mine", 2), ("Renamed", 3):
        run_cell(title=title, value=value)
        done = foldwise.run(None, [*houses, "model=mine"])
        assert set(done.predictions["predicted"]) == {value}
        score = done.metrics.query("metric == 'mine_bias' and predictor == 'model'")["value"]
        assert score.iloc[0] == pytest.approx(value * (done.predictions["actual"] - value).mean())


def test_a_name_that_is_taken_is_refused_and_keeps_its_owner():
    run_cell("first")
    with pytest.raises(
        parts.InputError, match=r"second.Mine is named 'mine', but so is first.Mine"
    ):
        run_cell("second")
    with pytest.raises(
        parts.InputError, match=r"first.Other is named 'mine', but so is first.Mine"
    ):
        run_cell("first", title="Other")
    with pytest.raises(parts.InputError, match="'ridge', but so is a built-in part"):
        run_cell(name="ridge")
    assert parts.TabularModel.named("mine").__module__ == "first"
    assert parts.TabularModel.named("ridge").__module__.startswith("foldwise.")


def test_a_metric_may_share_a_name_only_with_one_of_another_target():
    type("Own", (parts.Metric,), {"name": "rmse", "target_kinds": ("durations",)})
    with pytest.raises(parts.InputError, match="built-in"):
        type("Both", (parts.Metric,), {"name": "mae", "target_kinds": ("durations", "number")})


def test_an_option_needs_no_file(houses, cli):
    run_cell()
    Path("own.yaml").write_text("defaults: [{model: mine}]\nmodel: {value: 4}")
    assert compose_study("own.yaml", houses).jobs[0].experiment.model.value == 4
    jobs = compose_study(None, [*houses, "model=glob(mi*e)", "model.value=1,2"], sweep=True).jobs
    assert [job.experiment.model.value for job in jobs] == [1, 2]
    assert "Predict a constant. [from __main__]" in cli("list").out
    assert "model=mien is not an option. Did you mean 'mine'?" in cli("run", "model=mien").err


class Idle(parts.FeatureStep):
    position = 15
    idle: int = 0

    def fit(self, training):
        return []


class Clashing(Idle):
    scale: int = 0


def test_a_feature_step_is_in_a_run_only_if_its_key_is(houses, monkeypatch):
    monkeypatch.setattr(Idle, "name", "idle", raising=False)
    assert "idle" not in foldwise.run(None, houses).config["features"]
    search = "search=grid", "search.space.features.idle=[1,2]", "model.absorb=district"
    assert len(foldwise.run(None, [*houses, *search]).trials) == 2
    features = build(Features, {"idle": "3"})
    assert Idle(idle=3) in features.for_model(("district",), ()).steps
    assert pickle.loads(pickle.dumps(features)) == features


def test_a_feature_step_cannot_take_a_built_in_key(monkeypatch):
    monkeypatch.setattr(Clashing, "name", "clashing", raising=False)
    with pytest.raises(parts.InputError, match=r"adds features\.scale, but so does foldwise"):
        build(Features, {"idle": "1"})


def test_the_example_package_imports_nothing_of_foldwise_but_parts():
    imported = set()
    for path in EXAMPLE.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {getattr(node, "module", alias.name) for alias in node.names}
    assert {name for name in imported if name.split(".")[0] == "foldwise"} == {"foldwise.parts"}


def test_the_public_modules_are_light_and_need_no_pytest():
    script = (
        "import sys, foldwise\n"
        "assert 'foldwise.parts' not in sys.modules\n"
        "from foldwise.parts import *\n"
        "assert not {'numpy', 'pandas'} & set(sys.modules)\n"
        "import foldwise.testing\n"
        "assert 'pytest' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
