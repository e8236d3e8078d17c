"""Proposing joins for a folder of several tables.

The thresholds here are judgements; no tuning is recorded.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from foldwise.config.limits import Limits
from foldwise.core.columns import is_named_like_id, normalise_name, present
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.results import State
from foldwise.core.wording import listed
from foldwise.data.dataset import Dataset
from foldwise.data.draft import Draft, Line, Proposer
from foldwise.data.joins.joined_file import JoinedFile
from foldwise.data.joins.keys import KeyIndex, KeySpelling
from foldwise.data.joins.settings import Join
from foldwise.data.load import parse_file
from foldwise.data.sources.files import find_table, tables_in
from foldwise.data.values.kinds import column_kind
from foldwise.data.values.text import TextColumn

_ROW_TIME = re.compile(r"cutoff|snapshot|as.?of|observed|^(date|time|timestamp|day|month)$")
_WINDOWS = ["30d", "90d"]
_LEAST_OVERLAP = 0.5
"""The share of one file's values that the other must have too, for a column to be their key."""


def with_main_table(dataset: Dataset, limits: Limits) -> Dataset:
    """In a folder of several tables, choose the one that has the target."""
    folder = Path(dataset.path or "")
    if not (dataset.path and dataset.target and folder.is_dir()) or dataset.member:
        return dataset
    with suppress(InputError):
        find_table(folder, None)
        return dataset
    heads = {path.name: _first_rows(path, dataset, limits) for path in tables_in(folder)}
    found = [name for name, rows in heads.items() if present([dataset.target], rows.columns)]
    if heads and not found:
        raise InputError(
            f"None of {listed(heads)} has a column '{dataset.target}'. Name one that exists. A "
            "target that is worked out from events needs dataset.outcome, which the manual's page "
            "on several tables describes."
        )
    return replace(dataset, member=found[0]) if len(found) == 1 else dataset


class Joins(Proposer):
    """Joins each other table of the folder that shares a key with the one that has the target."""

    name = "dataset.joins"
    position = 5

    def applies_to(self, dataset: Dataset) -> bool:
        is_chosen = dataset.path and dataset.member and Path(dataset.path).is_dir()
        return bool(is_chosen) and dataset.user is None and not dataset.joins

    def propose(self, draft: Draft) -> None:
        dataset, rows = draft.dataset, draft.file.raw
        rows = rows.drop(columns=list(present([str(dataset.target)], rows.columns)))
        main, time = Path(str(dataset.path), str(dataset.member)), dataset.time or _time_of(rows)
        for path in (path for path in tables_in(main.parent) if path != main):
            other = _first_rows(path, dataset, draft.limits)
            # A table with the same columns holds more rows of the same kind, such as a test set.
            is_alike = len(present(rows.columns, other.columns)) == rows.shape[1] > 2
            if is_alike or not (keys := list(_keys(rows, main, other, path))):
                draft.note("dataset", f"{path.name} is not joined, since no key to it was found.")
            else:
                _propose(draft, path, other, keys, time)
        if draft.dataset.joins:
            draft.remove("dataset.member")
            draft.lines = [
                line._replace(value=str(main)) if line.key == "dataset.path" else line
                for line in draft.lines
            ]
            draft.reread()
            draft.file = parse_file(draft.dataset, draft.cleaning, draft.data_dir, draft.limits)


def _propose(
    draft: Draft, path: Path, other: pd.DataFrame, keys: list[tuple[str, str]], time: str | None
) -> None:
    """A table with one row for each key is a lookup, and one with dates is a history."""
    dates = [name for name in other if column_kind(other[name]) == "date"]
    unique = [[key] for key in keys if other[key[1]].dropna().is_unique]
    if not unique and not dates and not other.duplicated([own for _, own in keys]).any():
        unique = [keys]
    key, file_key = zip(*(unique[0] if unique else keys[:1]), strict=True)
    join: State = {"path": str(path), "key": key if key[1:] else key[0]}
    if list(map(normalise_name, key)) != list(map(normalise_name, file_key)):
        join["file_key"] = file_key if key[1:] else file_key[0]
    if unique:
        draft.add("dataset.joins", join, f"{path.name} has one row for each {listed(key)}.")
    elif dates and time:
        if draft.dataset.time is None:
            reason = "CHECK: this is taken as the time at which each row's prediction is made."
            draft.set("dataset.time", time, reason)
        reason = f"CHECK: {path.name} is taken to hold events. Only those before {time} count."
        draft.add("dataset.joins", join | {"time": dates[0], "windows": _WINDOWS}, reason)
    else:
        question = (
            f"CHECK: {path.name} has several rows for each {key[0]}. If all of them were known "
            "before the target, join it as below. If not, give it a `time`, and set dataset.time."
        )
        offer = Line("dataset.joins", join | {"windows": ["all"]}, question, True, True)
        draft.lines.append(offer)


def _first_rows(path: Path, dataset: Dataset, limits: Limits) -> pd.DataFrame:
    """The first batch of a table. It is empty if the file cannot be read unaided."""
    with suppress(InputError):
        file = JoinedFile(Join(path=str(path), key=()), "", dataset, limits, {})
        return next(file.batches()).frame
    return pd.DataFrame()


def _time_of(rows: pd.DataFrame) -> str | None:
    """The column of dates that is named like the time of a row. Any other might follow the target,
    as a date of leaving does."""
    dates = (name for name in rows if column_kind(rows[name]) == "date" and not rows[name].hasnans)
    return next((name for name in dates if _ROW_TIME.search(normalise_name(name))), None)


def _keys(
    rows: pd.DataFrame, main: Path, other: pd.DataFrame, path: Path
) -> Iterator[tuple[str, str]]:
    """Pair the columns that are named alike and share their values. Ids come first, then those with
    the most values."""
    theirs = {_subject(name, path): name for name in other}
    pairs = [(name, theirs[own]) for name in rows if (own := _subject(name, main)) in theirs]
    pairs.sort(key=lambda pair: (not is_named_like_id(pair[0]), -rows[pair[0]].nunique()))
    for name, their_name in pairs:
        column = rows[name].dropna()
        is_measure = column_kind(column) == "number" and (column % 1).any()
        if not is_measure and _overlap(column, other[their_name].dropna()) >= _LEAST_OVERLAP:
            yield name, their_name


def _subject(column: str, path: Path) -> str:
    """What a key names: `customer` for `customer_id`, and for `id` in customers.csv."""
    name = re.sub(r"[\W_]*id$", "", normalise_name(column))
    return re.sub(r"[\W_]|s$", "", name or normalise_name(path.name.partition(".")[0]))


def _overlap(*columns: pd.Series) -> float:
    """The share of the shorter list of distinct values that is in the longer one."""
    spelling, keys = KeySpelling("number", (), ""), []
    for column in sorted((column.drop_duplicates() for column in columns), key=len):
        is_text = column_kind(column) == "text"
        keys.append(spelling.read(TextColumn.of(column).values if is_text else column.values, ""))
    return float((KeyIndex(keys[1:]).find(keys[:1]) >= 0).mean()) if len(keys[0].codes) else 0
