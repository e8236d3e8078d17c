"""Findings about the cleaned columns, and about what the rules did to them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.core.wording import listed
from foldwise.data.cleaning.find_issues import find_issue, is_suspect, missing_code_issue
from foldwise.data.cleaning.issues import ColumnIssue
from foldwise.data.cleaning.ledger import Ledger
from foldwise.data.dataset import Dataset
from foldwise.data.values.kinds import column_kind

_MOST_ISSUES = 5
"""How many column issues an error describes in full. The other columns are only named."""


def column_issues(
    ledger: Ledger, dataset: Dataset, names: Iterable[str], ranges: Mapping[str, list[float]]
) -> list[ColumnIssue]:
    """Find the columns in `names` that seem misread. The target is only checked for missing-value
    codes."""
    names = (name for name in names if name not in ranges or is_suspect(name, ranges[name]))
    found = (
        (missing_code_issue if name == dataset.target else find_issue)(
            ledger.frame[name], ledger.context
        )
        for name in names
        if name != dataset.target or column_kind(ledger.frame[name]) == "number"
    )
    return [issue for issue in found if issue]


def issue_findings(issues: list[ColumnIssue], fatal: bool) -> list[Finding]:
    """Make one finding per kind of issue. With `fatal`, raise InputError for any harmful issue."""
    if serious := [issue for issue in issues if fatal and not issue.harmless]:
        lines = [issue.finding().message for issue in serious[:_MOST_ISSUES]]
        if rest := serious[_MOST_ISSUES:]:
            lines.append(f"There are doubts too about {listed(issue.column for issue in rest)}.")
        drop = Fix.adding("features.drop", [issue.column for issue in serious])
        lines.append(
            "`foldwise init FILE --target COLUMN` writes the rules that a file needs. Or list such "
            f"a column in features.categorical if its values are labels, or leave it out: {drop}."
        )
        # One column's own fix is enough only if no other column stops the run.
        raise InputError("\n".join(lines), *(() if serious[1:] else serious[0].fixes), drop)
    findings = []
    for kind in dict.fromkeys(issue.kind for issue in issues):
        first, *others = (issue for issue in issues if issue.kind == kind)
        ending = " The same goes for {others}." if others else ""
        fields: dict[str, object] = {"others": [other.column for other in others]}
        if fatal and kind in ("numbers_as_text", "similar_levels"):
            ending += " If its values are meant as they are, set {levels}."
            fields["levels"] = Fix.adding("features.categorical", [first.column])
        findings.append(first.finding(ending, **fields))
    return findings


def target_findings(ledger: Ledger, target: str, used: Collection[str]) -> list[Finding]:
    """Report target leakage: rules that depend on the target, and features derived from its
    column."""
    source = ledger.origins[target]
    findings: list[Finding] = []
    for entry in ledger.entries:
        if source <= entry.decided_by and (count := len(entry.dropped) or entry.cells_changed):
            did = (
                "dropped {count:row}" if len(entry.dropped) else "overwrote {count:value}, judging"
            )
            template = (
                "The rule `{rule}` " + did + " by the target, '{target}'. That cannot be done to "
                "new rows, whose target is unknown, so the score may be too good. Remove the rule "
                "unless those values are errors."
            )
            findings.append(
                AggregateFinding(
                    "target_filter",
                    template,
                    harm=Harm.CRITICAL,
                    rule=entry.rule,
                    count=count,
                    target=target,
                )
            )
    if made := [name for name in used if name != target and source <= ledger.origins[name]]:
        template = (
            "{columns} and the target, '{target}', are made from the same column of the file, "
            "which gives the answer away. If new rows will not have them, set {fix}."
        )
        fix = Fix.adding("features.drop", made)
        findings.append(
            AggregateFinding(
                "leak", template, harm=Harm.CRITICAL, columns=made, target=target, fix=fix
            )
        )
    return findings


def filtered_test_rows(ledger: Ledger, name: str) -> list[Finding]:
    """Return a finding if rules dropped rows of the test file, since its score then omits them."""
    entries = [entry for entry in ledger.entries if entry.decided_by and len(entry.dropped)]
    count, rules = sum(len(e.dropped) for e in entries), [f"`{e.rule}`" for e in entries]
    template = (
        "The score leaves out {count:row} of {file}, dropped by {rules}. To score every row, run "
        "`foldwise predict` on that file."
    )
    finding = AggregateFinding("test_rows_dropped", template, count=count, file=name, rules=rules)
    return [finding] if entries else []
