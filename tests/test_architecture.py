"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from foldwise import parts
from foldwise.core.registry import EXTENSIONS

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
# These folders are written as plugins are. Nothing imports them: the registry finds their parts.
BELOW |= {package.removeprefix("foldwise."): {"parts"} for package in EXTENSIONS}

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


@pytest.mark.parametrize("package", EXTENSIONS)
def test_an_extension_takes_only_public_names_from_parts(package):
    taken = {
        alias.name
        for module, path in MODULES.items()
        if module.startswith(f"{package}.")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module == "foldwise.parts"
        for alias in node.names
    }
    assert taken
    assert taken <= set(parts.__all__)


def test_there_is_no_cycle_among_modules():
    """Imports count wherever they stand, even in a function or under TYPE_CHECKING."""
    graph = {module: imports(module) for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == MODULES.keys()
