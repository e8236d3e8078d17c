"""Reading a table or query from a SQLite database, which is opened read-only."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path

from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.wording import listed, suggestion
from foldwise.data.formats.frames import content_hash, read_frame
from foldwise.data.formats.raw_table import RawTable, ReadRequest

_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_TABLES = (
    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
)
_BYTES_PER_CELL = 64
"""A rough size of one fetched cell, for checking `limits.unpacked_bytes`."""


def read_sqlite(source: Path | bytes, name: str, request: ReadRequest) -> RawTable:
    """Read `dataset.query` or `dataset.table` from a file, or from the bytes of an unpacked one."""
    query = request.dataset.query
    address = f"{source.resolve().as_uri()}?mode=ro" if isinstance(source, Path) else ":memory:"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            if isinstance(source, bytes):
                database.deserialize(source)
            # Even a read-only connection could write other files, by ATTACH or VACUUM INTO.
            database.set_authorizer(_only_reading)
            chosen = None if query else _choose(database, name, request)
            cursor = database.execute(query or _select_all(str(chosen)))
            columns, rows = [column[0] for column in cursor.description or ()], []
            while batch := cursor.fetchmany(10_000):
                rows += batch
                request.admit(len(rows) * len(columns) * _BYTES_PER_CELL, name)
    except (sqlite3.Error, ValueError) as error:
        fix = " Check dataset.query, which must be one SELECT statement." if query else ""
        raise InputError(f"Cannot read the database {name}: {error}.{fix}") from None
    table = read_frame(pd.DataFrame(rows, columns=columns, dtype=object), name, request, "sqlite")
    # The file's checksum would change with other tables, and miss rows still in its log.
    return table.recording(sha256=content_hash(table), **({"table": chosen} if chosen else {}))


def _only_reading(action: int, *_: str | None) -> int:
    return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY


def _choose(database: sqlite3.Connection, name: str, request: ReadRequest) -> str:
    """Return the table that `dataset.table` names, or else the one with the most expected
    columns."""

    tables: list[str] = [table for (table,) in database.execute(_TABLES)]
    if (wanted := request.dataset.table) is not None:
        if not (found := present([wanted], tables)):
            raise InputError(
                f"dataset.table: {name} has no table '{wanted}'. {suggestion(wanted, tables)}"
            )
        return min(found)
    if not tables:
        raise InputError(f"{name} is a database with no tables.")
    hints = {}
    for table in tables:
        description = database.execute(_select_all(table) + " LIMIT 0").description
        hints[table] = len(present(request.hints, (column[0] for column in description)))
    best = [table for table in tables if hints[table] == max(hints.values())]
    if len(best) > 1:
        raise InputError(
            f"{name} has several tables that could be the data: {listed(best)}. Choose one with "
            "dataset.table, or join them with dataset.query."
        )
    return best[0]


def _select_all(table: str) -> str:
    return 'SELECT * FROM "{}"'.format(table.replace('"', '""'))
