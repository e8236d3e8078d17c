"""Checks that the cleaned rows must pass before a model sees them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from foldwise.core.columns import present, resolve
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding
from foldwise.core.results import State
from foldwise.core.wording import counted, shown
from foldwise.data.cleaning.find_issues import find_issue
from foldwise.data.cleaning.ledger import Ledger
from foldwise.data.dataset import NUMBER_ROLES, Dataset
from foldwise.data.loading.target_labels import may_be_classes
from foldwise.data.values.kinds import column_kind, column_kinds, number_columns
from foldwise.data.values.text import as_labels, quoted

_TIMESTAMP = re.compile(
    r".*timestamp.*|unix.*|(rating|review)?[ _]?(time|date|datetime)|ts|.*[ _]at", re.I
)

_MANY_DROPPED = 0.05
"""Dropping a smaller share of the rows for their gaps can hardly bias an estimate."""


def with_real_names(dataset: Dataset, columns: Iterable[str]) -> Dataset:
    """Return the dataset with each role's column name spelt as it is in `columns`."""
    columns = list(columns)
    roles: State = {
        role: resolve([name], columns, f"dataset.{role}")[0] for role, name in dataset.roles.items()
    }
    parts: dict[str, str] = {}
    for role, name in roles.items():
        if (other := parts.setdefault(name, role)) != role and (role != "id" or other == "target"):
            raise InputError(f"dataset.{other} and dataset.{role} both name '{name}'. Change one.")
    groups = tuple(resolve(dataset.group_columns, columns, "dataset.group"))
    roles["group"] = groups[0] if isinstance(dataset.group, str) else groups or None
    roles["time"] = dataset.time and resolve([dataset.time], columns, "dataset.time")[0]
    for role, names in ("group", groups), ("time", [roles["time"]]):
        if (target := roles.get("target")) is not None and target in names:
            raise InputError(f"dataset.target and dataset.{role} both name '{target}'. Change one.")
    return replace(dataset, **roles)


def drop_unusable(ledger: Ledger, dataset: Dataset) -> None:
    """Convert ids to labels, and drop the rows that lack a role's value or repeat a rating."""
    for name in dataset.labels:
        ledger.frame = ledger.frame.assign(**{name: as_labels(ledger.frame[name])})
    for role, name in dataset.roles.items():
        if role == "target" and may_be_classes(ledger.frame[name], dataset):
            _check_classes(ledger, dataset)
        elif role in ("target", *NUMBER_ROLES):
            _check_numeric(ledger, role, name)
        if role != "id":
            ledger.drop(_no_value(role, name), ledger.frame[name].isna().to_numpy(), name)
    if dataset.user is not None and dataset.target is not None:
        ledger.drop("earlier rating of the same user and item", _superseded(ledger, dataset))


def drop_incomplete(ledger: Ledger, names: Collection[str]) -> None:
    """Drop the rows that lack a number or date in these columns. In a text column, a gap is a
    level."""
    wanted, before = present(names, ledger.frame.columns), len(ledger.frame)
    for name in ledger.frame.columns:
        if name in wanted and column_kind(column := ledger.frame[name]) != "text":
            ledger.drop(f"no value ({name})", column.isna().to_numpy(), name)
    if (count := before - len(ledger.frame)) > _MANY_DROPPED * before:
        template = (
            "{count:row} of {total:,} were dropped for a gap in a column of features.terms. That "
            "biases the coefficients if the target is related to which rows have gaps. To keep "
            "those rows and impute the gaps, use {fix}."
        )
        fix = Fix.setting("features.impute", "multiple")
        ledger.findings.append(
            AggregateFinding("incomplete_rows", template, count=count, total=before, fix=fix)
        )


def _superseded(ledger: Ledger, dataset: Dataset) -> np.ndarray:
    """Mark all but the newest rating of each user and item. Without times, the last row is the
    newest."""
    frame = ledger.frame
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
        # A stable sort per column, so that the last one decides and ties keep their order.
        for name in time_columns(frame):
            times = ledger.context.in_utc(frame[name].iloc[suspects]).reset_index(drop=True)
            suspects = suspects[times.sort_values(kind="stable", na_position="first").index]
        earlier[suspects] = pd.Index(pairs[suspects]).duplicated(keep="last")
    return earlier


def time_columns(frame: pd.DataFrame) -> list[str]:
    """List the date columns, and then the numeric or date columns named like a timestamp."""
    kinds = column_kinds(frame)
    named = [name for name, kind in kinds.items() if kind != "text" and _TIMESTAMP.fullmatch(name)]
    return [name for name, kind in kinds.items() if kind == "date"] + named


def _check_classes(ledger: Ledger, dataset: Dataset) -> None:
    """Refuse a text target that looks like numbers or dates."""
    issue = find_issue(ledger.frame[dataset.target], ledger.context)
    if issue and issue.kind != "similar_levels" and dataset.target_kind == "auto":
        ending = " If each value is a class as it stands, set {classes}."
        classes = Fix.setting("dataset.target_kind", "classes")
        raise issue.finding(ending, classes=classes).as_error("dataset.target: ")


def _check_numeric(ledger: Ledger, role: str, name: str) -> None:
    column, context = ledger.frame[name], ledger.context
    if column_kind(column) == "number" or not column.count():
        return
    issue = find_issue(column, context)
    if issue and issue.holds == "number":
        raise issue.finding().as_error(f"dataset.{role}: ")
    found, holds = column.dropna(), "dates" if column_kind(column) == "date" else "text"
    raise InputError(
        f"dataset.{role}: column '{name}' holds {holds} "
        f"such as {quoted(found.iloc[0])} on {context.place(found.index[0])}, and it must hold "
        "numbers. Choose another column, or make numbers of it with a cleaning rule."
    )


def check_rows(ledger: Ledger, name: str) -> None:
    """Stop if the cleaning has left no rows, and name the step that dropped the last."""
    if not len(ledger.frame):
        last = next(entry for entry in reversed(ledger.entries) if entry.rows_before)
        raise InputError(
            f"No rows of {name} are left: `{last.rule}` dropped the last "
            f"{counted(last.rows_before, 'row')}. Check that column, or loosen the rule."
        )


def check_target_varies(ledger: Ledger, dataset: Dataset) -> None:
    """Stop if the target is constant. If it has gaps, they may be the other class."""
    frame, name = ledger.frame, dataset.target
    if name is None or not ((values := frame[name].array) == values[0]).all():
        return
    problem = (
        f"dataset.target: '{name}' is constant, {shown(values[0])} in "
        f"{counted(len(frame), 'row')}, so there is nothing to predict."
    )
    if blank := sum(len(e.dropped) for e in ledger.entries if e.rule == _no_value("target", name)):
        other = "no" if column_kind(frame[name]) == "text" else 0
        fix = Fix.adding("cleaning.rules", [{"fill": {"columns": [name], "value": other}}])
        raise InputError(
            f"{problem} It is blank in {counted(blank, 'other row')}. If a blank is the other "
            f"class, use {fix}.",
            fix,
        )
    raise InputError(f"{problem} Choose another column, or supply more rows.")


def _no_value(role: str, name: str) -> str:
    """The ledger's name for the step that drops the rows with a gap in a role's column."""
    return f"no {role} ({name})"


def check_values(ledger: Ledger, dataset: Dataset, used: Collection[str]) -> None:
    """Refuse infinities in `used` columns, and weights or exposures that are not above 0.

    An infinity in any other column becomes a gap.
    """
    place = ledger.context.place
    for name, values in number_columns(ledger.frame).items():
        if (infinite := np.isinf(values)).any():
            column = ledger.frame[name]
            if name in used:
                fix = Fix.adding("dataset.missing", ["inf", "-inf"])
                raise InputError(
                    f"Column '{name}' is infinite on {place(column.index[infinite][0])}. Correct "
                    f"it, or set {fix} to treat infinities as gaps.",
                    fix,
                )
            ledger.frame = ledger.frame.assign(**{name: column.mask(infinite)})
    for role, name in dataset.roles.items():
        if role in ("weight", "exposure") and (wrong := ledger.frame[name] <= 0).any():
            raise InputError(
                f"dataset.{role}: '{name}' is not above 0 on {place(wrong.idxmax())}. "
                "Correct it, or leave such rows out with a `keep` rule."
            )
