"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "runner" / "foldwise"
BELOW = {
    "core": set(),
    "config": {"core"},
    "store": {"core"},
    "metrics": {"core", "config"},
    "targets": {"core", "config", "metrics", "data"},
    "data": {"core", "config"},
    "task": {"core", "config", "metrics", "targets", "data"},
}
BELOW["tabular"] = BELOW["ratings"] = BELOW["task"] | {"task"}
BELOW["forecasting"] = BELOW["tabular"] | {"tabular"}
BELOW["report"] = {"core", "store", "metrics"}
BELOW["execution"] = {*BELOW}
BELOW["api"] = {*BELOW}
BELOW["cli"] = {*BELOW}
BELOW["parts"] = {*BELOW} - {"execution", "api", "cli"}
BELOW["testing"] = {*BELOW} - {"cli"}

MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py")
    if not path.stem.startswith("__")
}


def layer(module):
    name = module.split(".")[1]
    return name if name in BELOW else "core"


def imports(module):
    names, tree = set(), ast.parse(MODULES[module].read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    return names & MODULES.keys()


@pytest.mark.parametrize("name", BELOW)
def test_a_layer_imports_only_those_below_it(name):
    used = {(m, other) for m in MODULES if layer(m) == name for other in imports(m)}
    assert not {pair for pair in used if layer(pair[1]) not in BELOW[name] | {name}}


def test_there_is_no_cycle_among_modules():
    """Imports count wherever they stand, even in a function or under TYPE_CHECKING."""
    graph = {module: imports(module) for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == MODULES.keys()
