"""A file or a folder of new rows, in batches that all have the same columns."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from foldwise.config.limits import Limits
from foldwise.core.columns import matching
from foldwise.core.errors import InputError
from foldwise.core.lazy import pa
from foldwise.core.results import State
from foldwise.data.formats.parquet import numbered_parts
from foldwise.data.formats.raw_table import RawTable, ReadRequest
from foldwise.data.loading.new_layout import lacking_from
from foldwise.data.queries.new_rows import read_new_path
from foldwise.data.sources.batches import read_batches
from foldwise.data.sources.files import File

_TEXT_PARTS = (".csv", ".tsv", ".csv.gz", ".tsv.gz")


def text_parts(path: Path) -> list[Path]:
    """The files of a folder of delimited text whose names differ only in their numbers."""
    parts = numbered_parts(path, _TEXT_PARTS) if path.is_dir() else []
    return parts if len(parts) > 1 and {part.parent for part in parts} == {path} else []


def new_batches(
    path: Path, state: State, needed: Collection[str], limits: Limits, stated: State, size: int
) -> Iterator[RawTable]:
    """Yield the rows in batches of about `size` bytes, with the training file's column names."""
    parts = [] if stated.get("member") else text_parts(path)
    if not parts:
        yield from _file_batches(path, state, needed, limits, stated, size)
        return
    names: list[str] = []
    for part in parts:
        for table in _file_batches(part, state, needed, limits, stated, size):
            names = names or list(table.columns)
            # The cleaning says what a part lacks, if the model needs it.
            yield table if lacking_from(table, needed) else _with_columns(table, names, parts[0])


def _file_batches(
    path: Path, state: State, needed: Collection[str], limits: Limits, stated: State, size: int
) -> Iterator[RawTable]:
    """The layout is found from the first batch, for which several may be tried."""
    attempts: list[Iterator[RawTable]] = []

    def first_batch(file: File, request: ReadRequest) -> RawTable:
        batches = read_batches(file, request, size)
        table = next(batches)
        attempts.append(chain([table], batches))
        return replace(table, how=table.how | {"attempt": len(attempts) - 1})

    first = read_new_path(path, state, needed, limits, stated, first_batch)
    if not attempts:  # A query has no layout.
        yield first
        return
    batches, names = attempts[first.how["attempt"]], list(first.columns)
    attempts.clear()
    del first
    for table in batches:
        renamed = dict(zip(table.columns, names, strict=True))
        yield replace(
            table,
            columns={renamed[name]: column for name, column in table.columns.items()},
            value_labels={renamed[name]: own for name, own in table.value_labels.items()},
            typed={renamed[name]: own for name, own in table.typed.items() if name in renamed},
        )


def _with_columns(table: RawTable, names: list[str], first: Path) -> RawTable:
    """Put a part's columns in the order of the first part's. Any that it lacks are empty."""
    found = {name: own[0] for name, own in matching(names, table.columns).items() if own}
    for name in sorted(table.columns.keys() - found.values()):
        raise InputError(
            f"{table.name} has a column '{name}' that {first.name} lacks. Give the parts the same "
            "columns, or score them one by one."
        )
    empty = pa.nulls(len(table.lines), pa.large_string())
    return replace(
        table, columns={n: table.columns[found[n]] if n in found else empty for n in names}
    )
