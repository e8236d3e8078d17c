"""Applying a dataset's joins: to the training file, and in the same way to any later rows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from foldwise.config.building import build, dump
from foldwise.config.limits import Limits
from foldwise.core.arrays import Flags
from foldwise.core.columns import normalise_name, present
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pa, pd
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.core.results import State
from foldwise.core.wording import counted
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.cleaning.ledger import Ledger, LedgerEntry
from foldwise.data.dataset import Dataset
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.joins.history import summarise
from foldwise.data.joins.joined_file import JoinedFile
from foldwise.data.joins.lookup import look_up
from foldwise.data.joins.outcome import latest_cutoff, read_outcome
from foldwise.data.joins.rows import Rows
from foldwise.data.loading.labelled import with_trained_codebooks
from foldwise.data.loading.parsed_file import ParsedFile
from foldwise.data.values.kinds import column_kind, column_kinds
from foldwise.data.values.text import RawColumn

_STORED_KEYS = ("joins", "time", "outcome", "missing", "not_missing")
"""The keys of `dataset` that joining later rows needs."""


class _Joined(NamedTuple):
    files: list[State]
    summaries: list[str]
    """The columns that histories gave."""
    left_out: dict[str, Flags]


def join_training_file(
    file: ParsedFile,
    written: Mapping[str, RawColumn],
    dataset: Dataset,
    cleaning: Cleaning,
    limits: Limits,
    text: Collection[str],
) -> ParsedFile:
    """Add the joined columns and any outcome, and record how to do that again.

    Args:
        file: The training file, before any cleaning rule.
        written: Its columns, before they were parsed.
        dataset: The settings.
        cleaning: The rules that will follow.
        limits: The limits on the joined files.
        text: The columns that must stay text, joined ones among them.
    """
    ledger, own = file.ledger, file.raw.columns
    learnt: list[State] = [{} for _ in dataset.joins]
    joined = _join(Rows(ledger, written, dataset, cleaning), limits, dict(enumerate(learnt)), text)
    raw = ledger.frame
    for reason, rows in joined.left_out.items():
        ledger.drop(reason, pd.Series(rows, raw.index)[ledger.frame.index].to_numpy())
    target = [dataset.target or "outcome"] if dataset.outcome else []
    timed = [str(dataset.time)] if any(join.time for join in dataset.joins) else []
    state = {
        "dataset": {key: dump(getattr(dataset, key)) for key in _STORED_KEYS}
        | {"this_year": dataset.present_year, "last_year": dataset.last_year},
        "learnt": learnt,
        "inputs": sorted(present([*dataset.join_keys, *timed], own)),
        "kinds": column_kinds(raw.drop(columns=[*own, *target])),
        "summaries": joined.summaries,
    }
    return replace(file, raw=raw, joins=state, joined_files=joined.files)


def join_new_rows(
    ledger: Ledger,
    table: RawTable,
    state: State,
    needed: Iterable[str],
    cleaning: Cleaning,
    limits: Limits,
) -> None:
    """Add the joined columns to any later rows, from one pass over each file as it is now.

    Args:
        ledger: The rows, before any cleaning rule. They may be any part of a longer file.
        table: The same rows as they were written.
        state: What `reading_state` recorded of the training file.
        needed: The columns that are wanted. A join that does not lead to any is skipped.
        cleaning: The rules that will follow.
        limits: The limits on the joined files.
    """
    if not (joins := state.get("joins")):
        return
    dataset, wanted = build(Dataset, joins["dataset"], "dataset"), set(needed)
    learnt: dict[int, State] = {}
    for number, own in reversed(list(enumerate(joins["learnt"]))):
        if not wanted.isdisjoint(own["added"]):
            learnt[number] = own
            wanted |= present([*dataset.joins[number].key, str(dataset.time)], joins["kinds"])
    written = with_trained_codebooks(table, state).columns
    _join(Rows(ledger, written, replace(dataset, outcome=None), cleaning), limits, learnt, ())


def with_default_cutoff(
    table: RawTable, state: State, limits: Limits
) -> tuple[RawTable, dict[str, str]]:
    """Give new rows a time just after their history, if the run had cutoffs and they have none.

    Also returns the name and the value of any column that was added.
    """
    if not (joins := state.get("joins")):
        return table, {}
    dataset = build(Dataset, joins["dataset"], "dataset")
    outcome, time = dataset.outcome, str(dataset.time)
    if not (outcome and outcome.cutoffs) or present([time], table.columns):
        return table, {}
    number = [join.prefix for join in dataset.joins].index(outcome.history)
    cutoff = latest_cutoff(_open(dataset, number, limits, joins["learnt"][number]), outcome)
    times = pa.repeat(pa.scalar(cutoff, pa.large_string()), len(table.lines))
    return replace(table, columns={**table.columns, time: times}), {time: cutoff}


def file_columns(names: Iterable[str], state: State) -> set[str]:
    """Replace any joined columns among `names` by the file's own columns that the joins read."""
    names, joins = set(names), state.get("joins")
    if not joins or names.isdisjoint(joins["kinds"]):
        return names
    return names.difference(joins["kinds"]).union(joins["inputs"])


def later_dates(ledger: Ledger, dataset: Dataset, used: Collection[str]) -> list[Finding]:
    """Warn of features that hold dates after their row's time, as a table of today's facts will."""
    frame = ledger.frame
    if not dataset.joins or dataset.time is None or column_kind(frame[dataset.time]) != "date":
        return []
    dates = (name for name in used if column_kind(frame[name]) == "date")
    if not (later := [name for name in dates if (frame[name] > frame[dataset.time]).any()]):
        return []
    template = (
        "{columns}: some dates are later than their row's {time}. Unless they were planned by "
        "then, they give the future away, so use {fix}."
    )
    fields = {"columns": later, "time": dataset.time, "fix": Fix.adding("features.drop", later)}
    return [AggregateFinding("later_dates", template, harm=Harm.CRITICAL, **fields)]


def _open(dataset: Dataset, number: int, limits: Limits, learnt: State) -> JoinedFile:
    return JoinedFile(dataset.joins[number], f"dataset.joins.{number}", dataset, limits, learnt)


def _join(
    rows: Rows, limits: Limits, learnt: Mapping[int, State], text: Collection[str]
) -> _Joined:
    """Apply the joins whose numbers are in `learnt`."""
    ledger, dataset, joined = rows.ledger, rows.dataset, _Joined([], [], {})
    for number in sorted(learnt):
        file = _open(dataset, number, limits, learnt[number])
        join, prefix, outcome = file.join, f"{file.join.prefix}.", dataset.outcome
        outcome = outcome if outcome and outcome.history == join.prefix else None
        if join.is_history:
            columns, is_unmatched, future = summarise(rows, file, outcome)
            joined.summaries.extend(prefix + name for name in columns)
        else:
            # A key for a later join stays text too, since a long id would lose digits.
            kept = map(normalise_name, [*text, *dataset.join_keys])
            start = normalise_name(prefix)
            own = [name.removeprefix(start) for name in kept if name.startswith(start)]
            (columns, is_unmatched), future = look_up(rows, file, own), None
        _add(ledger, columns.add_prefix(prefix), f"{file.setting}.name")
        file.learnt["added"] = [prefix + name for name in columns]
        if outcome and future:
            target, left_out = read_outcome(rows, file, outcome, future)
            joined.left_out.update(left_out)
            _add(ledger, pd.DataFrame({dataset.target or "outcome": target}), "dataset.target")
        lacking = "with no events" if join.is_history else "unmatched"
        rule = f"join: {join.prefix}; {counted(int(is_unmatched.sum()), 'row')} {lacking}"
        filled = int(columns.count().sum())
        ledger.entries.append(LedgerEntry(0, rule, len(columns), np.empty(0, np.intp), filled))
        ledger.findings += file.findings
        joined.files.append(file.record)
    return joined


def _add(ledger: Ledger, columns: pd.DataFrame, key: str) -> None:
    for name in sorted(present(columns.columns, ledger.frame.columns)):
        raise InputError(f"The rows already have a column '{name}'. Choose another {key}.")
    ledger.frame = pd.concat([ledger.frame, columns.set_axis(ledger.frame.index)], axis=1)
    ledger.origins |= {name: frozenset([name]) for name in columns}
