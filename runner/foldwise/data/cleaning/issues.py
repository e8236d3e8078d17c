"""A description of a column that was probably misread, with the suggested fix."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from foldwise.core.fixes import Fix
from foldwise.core.messages import Finding
from foldwise.core.wording import listed
from foldwise.data.values.kinds import ColumnKind


@dataclass(frozen=True)
class ColumnIssue:
    """A column that was probably misread, such as numbers that were left as text."""

    column: str
    problem: str
    """A template for what is wrong, as it follows the column's name."""
    fields: Mapping[str, Any]
    """The fields of that template."""
    rules: Sequence[Mapping[str, object]] = ()
    """The rules that would fix it, as config entries. Empty if they would be a guess."""
    caveat: str = ""
    """What a person should check about those rules."""
    advice: str = ""
    """The fix, if it is not simply to add the rules."""
    harmless: bool = False
    """Whether the column is usable as it is, so that this is a finding and not an error."""
    kind: str = "numbers_as_text"
    """The kind of finding that it makes."""
    holds: ColumnKind = "text"
    """What the column was probably meant to hold."""
    needs_key: bool = False
    """Whether the fix is to set a key of `dataset`, which `advice` names."""
    missing: Sequence[str] = ()
    """Values that can be added to `dataset.missing`, so that no rule is needed."""
    settings: Sequence[Fix] = ()
    """The changes to `dataset` that `advice` names."""

    @property
    def fixes(self) -> list[Fix]:
        rules = [Fix.adding("cleaning.rules", self.rules)] if self.rules else []
        return [*rules, *self.settings]

    @property
    def description(self) -> str:
        """The problem alone, as a sentence."""
        template = "{column} " + self.problem + "."
        return Finding(self.kind, template, column=self.column, **self.fields).message

    def finding(self, ending: str = "", **fields: object) -> Finding:
        """The problem and its fix, followed by the template `ending`."""
        rules = listed((f"`{rule_line(rule)}`" for rule in self.rules), 3)
        fix = self.advice or f"Add the cleaning rule{'s' if len(self.rules) > 1 else ''} {rules}."
        template = "Column '{column}' " + self.problem + ". {fix}" + ending
        fixes = {f"fix_{number}": one for number, one in enumerate(self.fixes)}
        own: dict[str, Any] = {"column": self.column, "fix": fix, **fixes, **self.fields, **fields}
        return Finding(self.kind, template, **own)


def rule_line(rule: Mapping[str, object]) -> str:
    """A rule as its line under `cleaning.rules`."""
    return f"- {inline_yaml(rule)[1:-1]}"


def inline_yaml(value: object) -> str:
    """A value as YAML on one line, in quotes only where YAML could take it for something else."""
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{inline_yaml(key)}: {inline_yaml(item)}" for key, item in value.items())
            + "}"
        )
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inline_yaml, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[^\W\d](?:[\w ./-]*\w)?", value):
        return value
    return json.dumps(value.replace("${", "\\${"), ensure_ascii=not value.isprintable())
