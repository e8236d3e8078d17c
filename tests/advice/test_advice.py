"""Every fix that a finding or an error advises is applied here, and must remove its cause."""

import ast
import json
import re
import sys
import tempfile
from contextlib import chdir
from functools import cache
from importlib import import_module
from pathlib import Path
from unittest import mock

import pytest

import foldwise
from foldwise.core.fixes import Fix
from tests.advice.scenario import Scenario

SOURCE = Path(foldwise.__file__).parent
SCENARIOS = {
    f"{path.stem}.{name}": value
    for path in sorted(Path(__file__).with_name("scenarios").glob("*.py"))
    for name, value in vars(import_module(f"tests.advice.scenarios.{path.stem}")).items()
    if isinstance(value, Scenario)
}
MAKERS = ("setting", "adding", "removing")
SECTIONS = "cleaning|dataset|features|forecast|limits|model|output|ranking|search|selection|split"
SETTING = rf"(?<![\w.])((?:{SECTIONS})(?:\.\w+)*|jobs|seed)\+?="
# A value in capitals or with an ellipsis is for the user to fill in, so it cannot be applied.
BLANK = r"\S*(?:[A-Z]{3}|\.\.\.)|[\s.]"
ADVICE = re.compile(rf"\b(?i:set|use|try|add|give|remove)\b(?:(?!\. ).)*?{SETTING}(?!{BLANK})")
HINTS = {
    "is set aside": "It describes the run.",
    "to run just one": "It is a comment in the file that init writes.",
    "To rank them as predictors": "Nothing is wrong: it names a choice.",
    "To use it as data": "The user has to name the target.",
    "Jobs run in parallel already": "The user has to choose the number.",
    "Out of memory": "No setting is sure to make the run fit.",
    "use split=holdout": "The same.",
    "with no selection": "The same.",
    "fit did not converge": "No setting is sure to make it converge.",
    "could not be fitted": "The cause is a library's, and unknown.",
    "all but collinear": "Which remedy helps depends on why they are.",
}
"""Parts of the sentences that may name a setting without carrying a fix, each with the reason."""


def attempt(overrides):
    """Run, and return each finding or error as its kind, message and fixes."""
    try:
        settings = [o for o in overrides if o not in ("-m", "--sql")]
        run = foldwise.run(None, settings, sweep="-m" in overrides)
        if "--sql" in overrides:
            run.to_sql("sqlite")
    except foldwise.FoldwiseError as error:
        return [(None, str(error), list(error.fixes))]
    return [
        (row.kind, row.message, [Fix(tuple(fix)) for fix in json.loads(row.fixes)])
        for row in run.findings.itertuples()
    ]


@cache
def follow(name):
    """Apply each fix that a scenario is advised. Returns the lines of source that made them."""
    scenario, origins = SCENARIOS[name], {}

    def recording(make):
        def record(*arguments):
            fix, caller = make(*arguments), sys._getframe(1)
            line = Path(caller.f_code.co_filename), caller.f_lineno
            origins.setdefault(fix.overrides[0], set()).add(line)
            return fix

        return record

    makers = {maker: recording(getattr(Fix, maker)) for maker in MAKERS}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        data, *own = scenario.make()
        Path("data.csv").write_text(data if isinstance(data, str) else data.to_csv(index=False))
        overrides = ["dataset.path=data.csv", "dataset.target=y", "output.report=false", "jobs=1"]
        overrides += own
        with mock.patch.multiple(Fix, **makers):
            before = attempt(overrides)
        advised = [one for one in before if one[0] == scenario.kind]
        assert advised, f"{name} does not get its advice, but: {before}"
        (_, message, fixes), *_ = advised
        assert (scenario.error or "") in message
        assert fixes, f"No fix is carried by: {message}"
        rest = message
        for fix in fixes:
            # A cleaning rule is shown as its line in the experiment file.
            assert str(fix) in message or fix.overrides[0].startswith("cleaning.rules+=")
            rest = rest.replace(str(fix), "")
            after = attempt([*overrides, *fix.overrides])
            left = [text for kind, text, _ in after if kind in (None, scenario.kind)]
            left = [text for text in left if scenario.then is None or scenario.then not in text]
            assert not left, f"{fix} does not help: {left}"
    # Any other key=value in the sentence must describe the run, and not advise.
    stated = {override.partition("=")[0] for override in overrides}
    assert set(ADVICE.findall(rest)) <= stated, message
    return {line for fix in fixes for override in fix.overrides for line in origins[override]}


@cache
def modules():
    return {path: ast.parse(path.read_text("utf-8")) for path in sorted(SOURCE.rglob("*.py"))}


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_fix_is_accepted_and_removes_its_cause(name):
    assert follow(name)


def test_every_fix_in_the_source_has_a_scenario():
    applied = {line for name in SCENARIOS for line in follow(name)}
    untested = [
        f"{path.relative_to(SOURCE)}:{call.lineno}"
        for path, module in modules().items()
        for call in ast.walk(module)
        if isinstance(call, ast.Call)
        and isinstance(call.func, ast.Attribute)
        and getattr(call.func.value, "id", "") == "Fix"
        and not any((path, line) in applied for line in range(call.lineno, call.end_lineno + 1))
    ]
    assert untested == []


def sentences(module):
    """Each string in a module with its line, apart from docstrings. A field is written as {}."""
    nodes = list(ast.walk(module))
    skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
    skipped |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in (node for node in nodes if node not in skipped):
        if isinstance(node, ast.JoinedStr):
            parts = (p.value if isinstance(p, ast.Constant) else "{}" for p in node.values)
            yield node.lineno, "".join(parts)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.lineno, node.value


def test_no_message_advises_a_setting_in_words_alone():
    """Make such advice a `Fix`, and give it a scenario."""
    in_words = [
        f"{path.relative_to(SOURCE)}:{line}: {text}"
        for path, module in modules().items()
        for line, text in sentences(module)
        if "=" in text and ADVICE.search(text) and not any(hint in text for hint in HINTS)
    ]
    assert in_words == []
