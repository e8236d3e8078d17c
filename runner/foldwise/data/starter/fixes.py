"""Suggesting the rules and settings that fix misread columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from foldwise.config.building import build
from foldwise.config.limits import Limits
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.core.messages import Finding
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.cleaning.find_issues import find_issue
from foldwise.data.cleaning.issues import ColumnIssue
from foldwise.data.dataset import Dataset
from foldwise.data.identifiers import row_name_columns
from foldwise.data.load import parse_file
from foldwise.data.loading.parsed_file import ParsedFile
from foldwise.data.values.text import quoted

_MOST_PASSES = 4
"""How often the file is examined. One issue can hide another: -999 shows only after parsing
numbers."""


@dataclass
class SuggestedFixes:
    """What to do about each column issue, with the reasons."""

    dataset: Dataset
    rules: list[tuple[Sequence[Mapping[str, object]], str]] = field(default_factory=list)
    missing_reasons: list[str] = field(default_factory=list)
    levels: dict[str, str] = field(default_factory=dict)
    """Columns that are ambiguous as numbers but usable as categories, each with the reason."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Columns that are too ambiguous to use, each with the reason."""

    @property
    def cleaning(self) -> Cleaning:
        return build(Cleaning, {"rules": [rule for rules, _ in self.rules for rule in rules]})


def suggest_fixes(
    file: ParsedFile, dataset: Dataset, data_dir: Path, limits: Limits
) -> SuggestedFixes:
    """Suggest fixes for a file that was read with no rules. Only unambiguous fixes are
    suggested."""
    if np.isinf(file.raw.select_dtypes("number")).any(axis=None):
        dataset = replace(dataset, missing=(*dataset.missing, "inf", "-inf"))
    fixes = SuggestedFixes(dataset)
    for passes_left in reversed(range(_MOST_PASSES)):
        issues = _issues(file, fixes)
        for issue in issues:
            _add_fix(issue if passes_left else replace(issue, rules=(), missing=()), fixes)
        if not any(issue.rules or issue.missing for issue in issues):
            break
        file = parse_file(fixes.dataset, fixes.cleaning, data_dir, limits)
        file.ledger.clean(fixes.cleaning, [{} for _ in fixes.cleaning.rules])
    return fixes


def _issues(file: ParsedFile, fixes: SuggestedFixes) -> list[ColumnIssue]:
    dataset, frame, issues = fixes.dataset, file.ledger.frame, []
    declared = [*dataset.labels, *dataset.text, *file.table.text, *fixes.levels, *fixes.left_out]
    skipped = present([*declared, *row_name_columns(file.raw, file.table.headings)], frame)
    target = present([str(dataset.target)], frame)
    has_target = frame[list(target)].notna().all(axis=1)
    for name in (name for name in frame if name not in skipped):
        # The rules see every row, but the run examines only those that have a target.
        columns = [frame[name]] if has_target.all() else [frame[name], frame[name][has_target]]
        issue = next(filter(None, (find_issue(one, file.ledger.context) for one in columns)), None)
        if name in file.decorated:
            # The column parses without a rule, but a rule records the conversion in the ledger.
            problem = "holds numbers written as text, such as {example}"
            rule = {"parse_number": {"columns": [name]}}
            issue = ColumnIssue(name, problem, {"example": quoted(file.decorated[name])}, [rule])
        if issue and _matters(issue, dataset, name in target):
            issues.append(issue)
    return issues


def _matters(issue: ColumnIssue, dataset: Dataset, is_target: bool) -> bool:
    if is_target:
        is_classes = dataset.target_kind == "classes" and issue.kind != "similar_levels"
        return issue.holds != "date" and not is_classes
    # Ratings have no features. Of their other columns, only a time may be needed, for a split.
    return dataset.user is None or (issue.holds == "date" and bool(issue.rules))


def _add_fix(issue: ColumnIssue, fixes: SuggestedFixes) -> None:
    """Add the fix for one issue, or raise InputError if the user has to decide."""
    dataset = fixes.dataset
    problem = Finding(
        issue.kind, "{column} " + issue.problem + ".", column=issue.column, **issue.fields
    ).message
    reason = f"{problem} CHECK: {issue.caveat}." if issue.caveat else problem
    if issue.missing:
        if added := [code for code in issue.missing if code not in dataset.missing]:
            fixes.dataset = replace(dataset, missing=(*dataset.missing, *added))
            fixes.missing_reasons.append(reason)
    elif issue.rules:
        fixes.rules.append((issue.rules, reason))
    elif present([issue.column], dataset.roles.values()) or (
        issue.needs_key and not issue.harmless
    ):
        raise InputError(issue.finding().message)
    elif issue.harmless:
        fixes.levels[issue.column] = f"CHECK: {problem} So each value is a level."
    else:
        fixes.left_out[issue.column] = f"CHECK: {issue.finding().message}"
