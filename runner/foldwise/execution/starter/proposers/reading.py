"""Proposing the rules and settings that mend misread columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from foldwise.core.columns import normalise_name, present
from foldwise.core.lazy import np
from foldwise.data.cleaning.find_issues import find_issue
from foldwise.data.cleaning.issues import ColumnIssue
from foldwise.data.dataset import Dataset
from foldwise.data.draft import Draft, Proposer
from foldwise.data.expressions.syntax import comparison
from foldwise.data.identifiers import row_name_columns
from foldwise.data.loading.checks import with_real_names
from foldwise.data.loading.parsed_file import ParsedFile
from foldwise.data.values.kinds import column_kind
from foldwise.data.values.text import quoted
from foldwise.data.values.units import is_letter_multiplier

_MOST_PASSES = 4
"""How often the file is examined. One issue can hide another: -999 shows only after parsing
numbers."""


class Reading(Proposer):
    """Mends each misread column whose fix is certain, and leaves out or asks about the others."""

    name = "reading"
    position = 10
    is_optional = False

    def applies_to(self, dataset: Dataset) -> bool:
        return True

    def propose(self, draft: Draft) -> None:
        file = draft.file
        if np.isinf(file.raw.select_dtypes("number")).any(axis=None):
            draft.set("dataset.missing", [*draft.dataset.missing, "inf", "-inf"])
        _drop_header_rows(draft)
        if draft.cleaning.rules:
            file = draft.parse(draft.dataset)
        for passes_left in reversed(range(_MOST_PASSES)):
            issues = _issues(file, draft)
            if not passes_left:
                issues = [replace(issue, rules=(), missing=()) for issue in issues]
            if not sum(_mend(issue, draft) for issue in issues):
                break
            file = draft.parse(draft.dataset)
        for key, name in with_real_names(draft.dataset, file.ledger.frame).roles.items():
            draft.set(f"dataset.{key}", name)
        for finding in file.ledger.findings:
            if finding.kind == "assumed_encoding":
                draft.note("dataset", f"CHECK: {finding.message}")


def _drop_header_rows(draft: Draft) -> None:
    """Drop any row in which most cells are their column's name, as in files that were joined."""
    frame = draft.file.raw
    texts = [name for name in frame if column_kind(frame[name]) == "text"]
    if 2 * len(texts) <= frame.shape[1]:
        return
    spellings = {
        name: [v for v in frame[name].dropna().unique() if v.casefold() == normalise_name(name)]
        for name in texts
    }
    matches = {name: frame[name].isin(own) for name, own in spellings.items() if own}
    is_header = 2 * sum(matches.values()) > frame.shape[1]
    for name, rows in matches.items():
        if rows.equals(is_header):
            rule = {"drop": comparison(name, "in", spellings[name])}
            draft.add("cleaning.rules", rule, "The names of the columns stand among the rows.")
            return


def _issues(file: ParsedFile, draft: Draft) -> list[ColumnIssue]:
    dataset, frame, issues = draft.dataset, file.ledger.frame, []
    settled = [name for names in draft.section("features").values() for name in names]
    declared = [*dataset.labels, *dataset.text, *file.table.text, *settled]
    declared += file.joins.get("summaries", ())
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
        # The run itself merges the spellings of a class.
        is_classes = dataset.target_kind == "classes" or issue.kind == "similar_levels"
        return issue.holds != "date" and not is_classes
    # Ratings have no features. Of their other columns, only a time may be needed, for a split.
    return dataset.user is None or (issue.holds == "date" and bool(issue.rules))


def _mend(issue: ColumnIssue, draft: Draft) -> bool:
    """Write the fix for one issue, and say whether it changes how the file is read.

    Raises InputError if the user has to decide before anything can run.
    """
    dataset, problem = draft.dataset, issue.description
    reason = f"{problem} CHECK: {issue.caveat}." if issue.caveat else problem
    if issue.missing:
        added = [code for code in issue.missing if code not in dataset.missing]
        for code in added:
            draft.note("dataset", reason)
            draft.set("dataset.missing", [*draft.dataset.missing, code])
        return True
    if issue.rules and not any(map(_multiplies_by_a_letter, issue.rules)):
        for number, rule in enumerate(issue.rules):
            draft.add("cleaning.rules", rule, "" if number else reason)
        return True
    cannot_be_dropped = not issue.harmless and (issue.needs_key or _is_last(issue.column, draft))
    if cannot_be_dropped or present([issue.column], dataset.roles.values()):
        error = issue.finding().as_error()
        if issue.rules:
            error.args = (f"{problem} If those letters are multipliers, add {error.fixes[0]}.",)
        raise error
    key = "features.categorical" if issue.harmless else "features.drop"
    if issue.rules:
        question = f"CHECK: {problem} If its letters stand for these multipliers, use this rule"
        draft.offer("cleaning.rules", issue.rules[0], f"{question} and take it out of {key}.")
        draft.add(key, issue.column, "CHECK: see the rule that is offered above.")
    elif issue.harmless:
        draft.add(key, issue.column, f"CHECK: {problem} So each value is a level.")
    else:
        draft.add(key, issue.column, f"CHECK: {issue.finding().message}")
    return False


def _is_last(name: str, draft: Draft) -> bool:
    """Whether dropping this column would leave no feature."""
    taken = [name, *draft.dataset.roles.values(), *draft.section("features").get("drop", ())]
    return len(present(taken, draft.file.raw)) == len(draft.file.raw.columns)


def _multiplies_by_a_letter(rule: Mapping[str, Any]) -> bool:
    units = rule.get("parse_number", {}).get("units", {})
    return any(is_letter_multiplier(unit, worth) for unit, worth in units.items())
