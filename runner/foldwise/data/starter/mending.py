"""Working out the rules and settings that read a file's columns as they were meant."""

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
"""One issue can hide another: a column may show its -999 only once it is read as numbers."""


@dataclass
class SuggestedFixes:
    """What to do about each column issue, with the reasons."""

    dataset: Dataset
    rules: list[tuple[Sequence[Mapping[str, object]], str]] = field(default_factory=list)
    missing_reasons: list[str] = field(default_factory=list)
    levels: dict[str, str] = field(default_factory=dict)
    """Columns that cannot be read as numbers without a guess, but are fair as levels."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Columns that cannot be used without a guess."""

    @property
    def cleaning(self) -> Cleaning:
        return build(Cleaning, {"rules": [rule for rules, _ in self.rules for rule in rules]})


def mend(file: ParsedFile, dataset: Dataset, data_dir: Path, limits: Limits) -> SuggestedFixes:
    """Mend the issues of a file that was read with no rules. A guess is never written."""
    if np.isinf(file.raw.select_dtypes("number")).any(axis=None):
        dataset = replace(dataset, missing=(*dataset.missing, "inf", "-inf"))
    mended = SuggestedFixes(dataset)
    for passes_left in reversed(range(_MOST_PASSES)):
        issues = _issues(file, mended)
        for issue in issues:
            _settle(issue if passes_left else replace(issue, rules=(), missing=()), mended)
        if not any(issue.rules or issue.missing for issue in issues):
            break
        file = parse_file(mended.dataset, mended.cleaning, data_dir, limits)
        file.ledger.clean(mended.cleaning, [{} for _ in mended.cleaning.rules])
    return mended


def _issues(file: ParsedFile, mended: SuggestedFixes) -> list[ColumnIssue]:
    dataset, frame, issues = mended.dataset, file.ledger.frame, []
    declared = [*dataset.labels, *dataset.text, *file.table.text, *mended.levels, *mended.left_out]
    skipped = present([*declared, *row_name_columns(file.raw, file.table.headings)], frame)
    target = present([str(dataset.target)], frame)
    has_target = frame[list(target)].notna().all(axis=1)
    for name in (name for name in frame if name not in skipped):
        # The rules see every row, but the run examines only those that have a target.
        columns = [frame[name]] if has_target.all() else [frame[name], frame[name][has_target]]
        issue = next(filter(None, (find_issue(one, file.ledger.context) for one in columns)), None)
        if name in file.decorated:
            # It is read already. The rule puts that on record, in the ledger.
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


def _settle(issue: ColumnIssue, mended: SuggestedFixes) -> None:
    dataset = mended.dataset
    problem = Finding(
        issue.kind, "{column} " + issue.problem + ".", column=issue.column, **issue.fields
    ).message
    reason = f"{problem} CHECK: {issue.caveat}." if issue.caveat else problem
    if issue.missing:
        if added := [code for code in issue.missing if code not in dataset.missing]:
            mended.dataset = replace(dataset, missing=(*dataset.missing, *added))
            mended.missing_reasons.append(reason)
    elif issue.rules:
        mended.rules.append((issue.rules, reason))
    elif present([issue.column], dataset.roles.values()) or (
        issue.needs_key and not issue.harmless
    ):
        raise InputError(issue.finding().message)
    elif issue.harmless:
        mended.levels[issue.column] = f"CHECK: {problem} So each value is a level."
    else:
        mended.left_out[issue.column] = f"CHECK: {issue.finding().message}"
