"""What the cleaned rows must satisfy before a model sees them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from runner.core.errors import InputError
from runner.core.lazy import np, pd
from runner.core.messages import Finding
from runner.core.wording import counted, listed
from runner.data.cleaning.issues import ColumnIssue, find_issue
from runner.data.cleaning.ledger import Ledger
from runner.data.columns import resolve
from runner.data.dataset import Dataset
from runner.data.values.kinds import column_kind
from runner.data.values.text import TextColumn, quoted

_MOST_ISSUES = 5


def with_real_names(dataset: Dataset, columns: Iterable[str]) -> Dataset:
    columns = list(columns)
    roles: dict[str, Any] = {
        role: resolve([name], columns, f"dataset.{role}")[0] for role, name in dataset.roles.items()
    }
    parts: dict[str, str] = {}
    for role, name in roles.items():
        if (other := parts.setdefault(name, role)) != role and (role != "id" or other == "target"):
            raise InputError(f"dataset.{other} and dataset.{role} both name '{name}'. Change one.")
    return replace(dataset, **roles)


def drop_unusable(ledger: Ledger, dataset: Dataset) -> None:
    """Make ids into labels, and drop the rows that lack a part or repeat a rating."""
    for name in dataset.labels:
        if not isinstance(ledger.frame[name].dtype, pd.CategoricalDtype):
            ledger.frame = ledger.frame.assign(**{name: TextColumn.of(ledger.frame[name]).labels()})
    for role, name in dataset.roles.items():
        if role in ("target", "weight"):
            _check_numeric(ledger, role, name)
        if role != "id":
            ledger.drop(f"no {role} ({name})", ledger.frame[name].isna().to_numpy())
    if dataset.user is not None:
        ledger.drop("earlier rating of the same user and item", _superseded(ledger.frame, dataset))


def _superseded(frame: pd.DataFrame, dataset: Dataset) -> np.ndarray:
    users, items = frame[dataset.user].array, frame[dataset.item].array
    pairs = users.codes.astype(np.int64)
    pairs *= len(items.categories)
    pairs += items.codes
    # Sorting finds the few repeats with a fraction of the memory that hashing every pair takes.
    ordered = np.sort(pairs)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    earlier = np.zeros(len(pairs), bool)
    if len(repeated):
        suspects = np.flatnonzero(pd.Index(pairs, copy=False).isin(repeated))
        earlier[suspects] = pd.Index(pairs[suspects]).duplicated(keep="last")
    return earlier


def _check_numeric(ledger: Ledger, role: str, name: str) -> None:
    column, context = ledger.frame[name], ledger.context
    if column_kind(column) == "number" or not column.count():
        return
    issue = find_issue(column, context.conventions, context.place)
    if issue and "parse_number" in issue.rule:
        raise InputError(f"dataset.{role}: {issue}")
    found, holds = column.dropna(), "dates" if column_kind(column) == "date" else "text"
    raise InputError(
        f"dataset.{role}: column '{name}' holds {holds} "
        f"such as {quoted(found.iloc[0])} on {context.place(found.index[0])}, and it must hold "
        "numbers. Choose another column, or make numbers of it with a cleaning rule."
    )


def check_rows(ledger: Ledger, name: str) -> None:
    if not len(ledger.frame):
        last = next(entry for entry in reversed(ledger.entries) if entry.rows_before)
        raise InputError(
            f"No rows of {name} are left: `{last.rule}` dropped the last "
            f"{counted(last.rows_before, 'row')}. Check that column, or loosen the rule."
        )


def check_parts(frame: pd.DataFrame, dataset: Dataset) -> None:
    if dataset.target is not None and frame[dataset.target].min() == frame[dataset.target].max():
        raise InputError(
            f"dataset.target: '{dataset.target}' is constant, {frame[dataset.target].iloc[0]:g} in "
            f"{counted(len(frame), 'row')}, so there is nothing to predict. Choose another "
            "column, or supply more rows."
        )


def check_values(ledger: Ledger, dataset: Dataset, used: Collection[str]) -> None:
    """Refuse an infinity where it would be used, and make it a gap elsewhere."""
    place = ledger.context.place
    for name, column in ledger.frame.items():
        if column_kind(column) == "number" and (infinite := np.isinf(column.to_numpy())).any():
            if name in used:
                raise InputError(
                    f"Column '{name}' is infinite on {place(column.index[infinite][0])}. Correct "
                    "it, or set dataset.missing=[inf,-inf] to treat infinities as gaps."
                )
            ledger.frame = ledger.frame.assign(**{name: column.mask(infinite)})
    if dataset.weight is not None and (wrong := ledger.frame[dataset.weight] <= 0).any():
        raise InputError(
            f"dataset.weight: '{dataset.weight}' is not above 0 on {place(wrong.idxmax())}. "
            "Correct it, or leave such rows out with a `keep` rule."
        )


def issues_in(ledger: Ledger, names: Iterable[str]) -> list[ColumnIssue]:
    context = ledger.context
    issues = (find_issue(ledger.frame[name], context.conventions, context.place) for name in names)
    return [issue for issue in issues if issue]


def judge_issues(issues: list[ColumnIssue], fatal: bool) -> list[Finding]:
    serious = [issue for issue in issues if fatal and not issue.harmless]
    if serious:
        lines = [str(issue) for issue in serious[:_MOST_ISSUES]]
        if rest := serious[_MOST_ISSUES:]:
            lines.append(f"There are doubts too about {listed(issue.column for issue in rest)}.")
        lines.append(
            "`foldwise init FILE --target COLUMN` writes the rules that a file needs. Or list such "
            "a column in features.drop, or in features.categorical if its values are labels."
        )
        raise InputError("\n".join(lines))
    findings = []
    for kind in dict.fromkeys(issue.kind for issue in issues):
        first, *others = (issue for issue in issues if issue.kind == kind)
        more = f" The same goes for {listed(other.column for other in others)}." if others else ""
        advice = " If its values are meant as they are, list it in features.categorical."
        message = f"{first}{more}{'' if kind == 'dates_as_numbers' else advice}"
        findings.append(Finding(kind, "{text}", text=message))
    return findings


def target_findings(ledger: Ledger, target: str, used: Collection[str]) -> list[Finding]:
    """Where the rules looked at the answer."""
    source, findings = ledger.origins[target], []
    for entry in ledger.entries:
        if source <= entry.judged and (len(entry.dropped) or entry.cells_changed):
            did = (
                f"dropped {counted(len(entry.dropped), 'row')} by"
                if len(entry.dropped)
                else f"overwrote {counted(entry.cells_changed, 'value')}, judging by"
            )
            message = (
                f"The rule `{entry.rule}` {did} the target, '{target}'. That cannot be done to "
                "new rows, whose target is unknown, so the score may be too good. Remove the rule "
                "unless those values are errors."
            )
            findings.append(Finding("target_filter", "{text}", text=message))
    made = [name for name in used if name != target and source <= ledger.origins[name]]
    if made:
        message = (
            f"{listed(made)} and the target, '{target}', are made from the same column of the "
            "file, which gives the answer away. Add to features.drop what new rows will not have."
        )
        findings.append(Finding("leak", "{text}", text=message))
    return findings


def filtered_test_rows(ledger: Ledger, name: str) -> list[Finding]:
    """A test file is chosen to be scored whole, so a rule that picks among its rows is news."""
    entries = [entry for entry in ledger.entries if entry.judged and len(entry.dropped)]
    if not entries:
        return []
    count = counted(sum(len(entry.dropped) for entry in entries), "row")
    rules = listed(f"`{entry.rule}`" for entry in entries)
    message = (
        f"The score leaves out {count} of {name}, dropped by {rules}. To score every row, run "
        "`foldwise predict` on that file."
    )
    return [Finding("test_rows_dropped", "{text}", text=message)]
