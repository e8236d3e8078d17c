from __future__ import annotations

import json
import runpy
from pathlib import Path
from typing import ClassVar

import pytest
import yaml
from settings_schema import experiment_schema

from foldwise.cli.completion import dotted_keys
from foldwise.config.building import build, dump, key_defaults, option_groups
from foldwise.config.documents import read_document
from foldwise.config.limits import Limits
from foldwise.config.search_path import CONF, EXPERIMENTS, group_options, yaml_files
from foldwise.config.settings import Count, Option, Settings
from foldwise.execution.experiment import Experiment
from foldwise.execution.study import compose_study

GENERATE = runpy.run_path(Path(__file__).parents[2] / "docs" / "generate.py")


class Shrinking(Settings):
    rate: float = 0.5
    """How fast it shrinks."""


class Learner(Option):
    """A group whose options hold one another."""


class Tree(Learner):
    """One tree."""

    name = "tree"
    parts: ClassVar[tuple] = (Shrinking,)
    depth: Count = 3


class Stack(Learner):
    """Several learners."""

    name = "stack"
    members: tuple[Learner, ...] = ()
    final: Learner = Tree()
    """What joins them."""


class Root(Settings):
    dataset: str = ""
    learner: Learner


@pytest.fixture(scope="module")
def validator(cli):
    schema = json.loads(cli("schema").out)
    import jsonschema

    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_generated_files_are_current():
    for path, text in GENERATE["generated"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run: python docs/generate.py"


@pytest.mark.parametrize(("group", "base"), option_groups(Experiment).items())
def test_each_options_file_holds_the_defaults_of_its_class(group, base):
    classes = {
        n for n, option in base.options().items() if option.__module__.startswith("foldwise.")
    }
    assert set(group_options(group, [CONF])) == classes
    for name, path in group_options(group, [CONF]).items():
        document, defaults = read_document(path, Limits()), key_defaults(base.named(name))
        required = {key: "x" for key in document if key != "name" and key not in defaults}
        required |= {"endogenous": ["x"], "instruments": ["z"]} if name == "iv" else {}
        assert dump(build(base, document | required)) == {"name": name, **defaults, **required}


def test_an_option_may_hold_others_of_its_group():
    inner = {"name": "stack", "members": ["tree"], "final": {"name": "tree", "depth": 2}}
    document = {"learner": {"name": "stack", "members": [inner]}}
    assert build(Root, document).learner.members[0] == Stack(members=(Tree(),), final=Tree(depth=2))
    import jsonschema

    validator = jsonschema.Draft7Validator(experiment_schema(Root))
    assert validator.is_valid(document)
    inner["final"]["depth"] = 0
    assert not validator.is_valid(document)
    assert {"learner.final", "learner.depth"} <= dict(dotted_keys(Root)).keys()
    assert "What joins them." in list(GENERATE["rows"](Stack, "learner."))[1]
    assert build(Learner, yaml.safe_load(GENERATE["option_file"](Stack))) == Stack()


def test_the_keys_of_a_part_are_documented_with_the_sections_own():
    assert "| `rate` | a number | `0.5` | How fast it shrinks. |" in GENERATE["rows"](Tree, "")
    assert "# How fast it shrinks.\nrate: 0.5" in GENERATE["option_file"](Tree)
    _, tree = experiment_schema(Root)["definitions"]["Learner"]["anyOf"][1:]
    assert tree["properties"]["rate"]["description"] == "How fast it shrinks."


@pytest.mark.parametrize(("name", "path"), yaml_files(EXPERIMENTS).items())
def test_bundled_and_stored_experiments_are_valid(validator, name, path):
    assert not list(validator.iter_errors(yaml.safe_load(path.read_bytes())))
    assert not list(validator.iter_errors(compose_study(name, []).jobs[0].experiment.document()))


@pytest.mark.parametrize(
    "text",
    [
        "modle: ridge",
        "split: {folds: 0}",
        "features: {impute: medain}",
        "cleaning: {rules: [kep: a]}",
    ],
)
def test_mistakes_are_not(validator, text):
    assert not validator.is_valid(yaml.safe_load(text))
