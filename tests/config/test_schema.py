import json
import runpy
from pathlib import Path

import jsonschema
import pytest
import yaml

from runner.config.library import EXPERIMENTS, yaml_files
from runner.execution.study import compose_study


@pytest.fixture(scope="module")
def validator(foldwise):
    schema = json.loads(foldwise("schema").out)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_generated_files_are_current():
    generate = runpy.run_path(Path(__file__).parents[2] / "docs" / "generate.py")
    for path, text in generate["generated"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run: python docs/generate.py"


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
