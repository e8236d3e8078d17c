"""Code outside targets/ asks a target what it needs, and never tests which kind it is."""

import ast
from pathlib import Path

import pytest

from foldwise.targets.base import Target

PACKAGE = Path(__file__).parents[2] / "runner" / "foldwise"
CLASSES = {kind.__name__ for kind in Target.options().values()}


def last_name(node):
    if ast.unparse(node) == "pd.Series":
        return ""
    return getattr(node, "id", None) or getattr(node, "attr", "")


def kind_tests(source):
    """The expressions that test a target's class, or compare its name with a literal."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and last_name(node.func) in ("isinstance", "issubclass"):
            is_test = any(last_name(part) in CLASSES for part in ast.walk(node.args[1]))
        elif isinstance(node, ast.MatchClass):
            is_test = last_name(node.cls) in CLASSES
        elif isinstance(node, ast.Compare):
            parts = list(ast.walk(node))
            has_text = any(isinstance(getattr(part, "value", None), str) for part in parts)
            has_name = ast.unparse(node.left).endswith(("target.name", "target().name"))
            is_type = ast.unparse(node.left).startswith("type(")
            is_test = (has_name and has_text) or (
                is_type and any(last_name(part) in CLASSES for part in parts)
            )
        else:
            continue
        if is_test:
            yield ast.unparse(node)


@pytest.mark.parametrize(
    "source",
    [
        "isinstance(design.target, Classes)",
        "isinstance(target, str | amount.Amount)",
        "type(target) is Number",
        "self.target.name not in ('number', 'quantile')",
        "match target:\n    case Lists(): pass",
    ],
)
def test_the_check_finds_each_spelling(source):
    assert list(kind_tests(source))


def test_no_code_outside_targets_tests_the_kind_of_a_target():
    outside = (path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE / "targets")
    found = {(path.name, test) for path in outside for test in kind_tests(path.read_bytes())}
    assert not found
