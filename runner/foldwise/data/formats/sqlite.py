"""Reading a table or query from a SQLite database, which is opened read-only."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing
from pathlib import Path, PurePath
from urllib.parse import quote

from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.wording import listed, suggestion
from foldwise.data.formats.frames import content_hash, read_frame
from foldwise.data.formats.raw_table import RawTable, ReadRequest

_TABLES = (
    "SELECT name, sql LIKE 'CREATE VIRTUAL%' FROM sqlite_master "
    "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
)
BYTES_PER_CELL = 64
"""A rough size of one fetched cell, for checking `limits.unpacked_bytes`."""


def read_sqlite(source: Path | bytes, name: str, request: ReadRequest) -> RawTable:
    """Read `dataset.query` or `dataset.table` from a file, or from the bytes of an unpacked one."""
    query = request.dataset.query
    address = read_only_uri(source.resolve()) if isinstance(source, Path) else ":memory:"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            if isinstance(source, bytes):
                # Bytes 18 and 19 are 2 in WAL mode, which a database in memory cannot use.
                database.deserialize(source[:18] + b"\1\1" + source[20:])
            database.execute("PRAGMA query_only = ON")
            database.set_authorizer(_only_reading)
            chosen = None if query else _choose(database, name, request)
            cursor = database.execute(query or _select_all(str(chosen)))
            if cursor.description is None:
                raise ValueError("the statement gives no rows")
            columns, rows = [column[0] for column in cursor.description], []
            while batch := cursor.fetchmany(10_000):
                rows += batch
                request.admit_table(len(rows) * len(columns) * BYTES_PER_CELL, name)
    except (sqlite3.Error, ValueError) as error:
        fix = " Check dataset.query, which must be one SELECT statement." if query else ""
        raise InputError(f"Cannot read the database {name}: {error}.{fix}") from None
    table = read_frame(pd.DataFrame(rows, columns=columns, dtype=object), name, request, "sqlite")
    # The file's checksum would change with other tables, and miss rows still in its log.
    return table.recording(sha256=content_hash(table), **({"table": chosen} if chosen else {}))


def read_only_uri(path: PurePath) -> str:
    """The URI that opens an absolute `path` read-only. SQLite takes a server only in the path."""
    return f"file:///{quote(os.fsencode(path.as_posix().removeprefix('/')), '/:')}?mode=ro"


def _only_reading(action: int, _: str | None, argument: str | None, *__: str | None) -> int:
    """Deny what a read-only connection could still do: change a setting, or write another file by
    ATTACH or VACUUM INTO."""
    is_setting = action == sqlite3.SQLITE_PRAGMA and argument is not None
    is_denied = is_setting or action == sqlite3.SQLITE_ATTACH
    return sqlite3.SQLITE_DENY if is_denied else sqlite3.SQLITE_OK


def _choose(database: sqlite3.Connection, name: str, request: ReadRequest) -> str:
    """Return the table that `dataset.table` names, or else the one with the most expected
    columns."""
    is_virtual: dict[str, bool] = dict(database.execute(_TABLES))
    tables = list(is_virtual)
    if (wanted := request.dataset.table) is not None:
        if not (found := present([wanted], tables)):
            raise InputError(
                f"dataset.table: {name} has no table '{wanted}'. {suggestion(wanted, tables)}"
            )
        return min(found)
    if not tables:
        raise InputError(f"{name} is a database with no tables.")
    # A search index is a virtual table, with tables of its own named after it. They lose a tie.
    indexes = tuple(f"{table}_" for table in tables if is_virtual[table])
    ranks = {
        table: (
            len(present(request.hints, _column_names(database, table))),
            not table.startswith(indexes) or is_virtual[table],
            not is_virtual[table],
        )
        for table in tables
    }
    best = [table for table in tables if ranks[table] == max(ranks.values())]
    if len(best) > 1:
        raise InputError(
            f"{name} has several tables that could be the data: {listed(best)}. Choose one with "
            "dataset.table, or join them with dataset.query."
        )
    return best[0]


def _column_names(database: sqlite3.Connection, table: str) -> list[str]:
    try:
        description = database.execute(_select_all(table) + " LIMIT 0").description
    except sqlite3.OperationalError:  # It needs an extension that is not loaded.
        return []
    return [column[0] for column in description]


def _select_all(table: str) -> str:
    return 'SELECT * FROM "{}"'.format(table.replace('"', '""'))
