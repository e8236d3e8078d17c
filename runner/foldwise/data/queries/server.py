"""`dataset.query` or `dataset.table` on a PostgreSQL server, in a read-only transaction."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.wording import listed
from foldwise.data.formats.raw_table import RawTable, ReadRequest
from foldwise.data.formats.sqlite import BYTES_PER_CELL
from foldwise.data.queries.results import QUERY, result_table
from foldwise.data.sources.urls import HIDDEN, redacted

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

_CONNECT_SECONDS = 20
_VOLATILE = (
    "SELECT proname FROM pg_proc WHERE provolatile = 'v' AND proname <> 'random' "
    "AND NOT 'internal'::regtype = ANY (proargtypes) "
    "AND prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)"
)
"""The functions that a query could call and that may have effects. Some of those work even in a
read-only transaction: they read the server's files, end sessions or open other connections."""


def query_server(address: str, request: ReadRequest) -> RawTable:
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import SQLAlchemyError

    url, query = _parsed(address), _statement(request)
    try:
        arguments = {"connect_timeout": _CONNECT_SECONDS}
        engine = create_engine(url, poolclass=NullPool, connect_args=arguments)
    except ImportError:
        raise InputError("To read PostgreSQL, run `pip install 'foldwise[postgres]'`.") from None
    try:
        # Nothing is committed, so leaving the block rolls the transaction back.
        with engine.connect() as connection:
            frame = _fetch(connection, query, request)
    except SQLAlchemyError as error:
        reason = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
        reason = reason.replace(url.password, HIDDEN) if url.password else reason
        raise InputError(
            f"Cannot read {redacted(address)}: {reason}. Check dataset.path, and dataset.query, "
            "which must be one SELECT statement."
        ) from None
    return result_table(frame, query, request).recording(path=redacted(address))


def _parsed(address: str) -> URL:
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    if not re.match(r"postgres(ql)?[+:]", address):
        raise InputError(
            f"dataset.path: cannot read {redacted(address)}. A URL must start with http, https, "
            "postgresql or sqlite. From another database, export the tables to Parquet or CSV."
        )
    if re.search(rf"//{re.escape(HIDDEN)}@|={re.escape(HIDDEN)}", address):
        raise InputError(
            f"The login for {address} is never stored. Give the full URL in dataset.path."
        )
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or "@" in f"{url.host}{url.database}":
        raise InputError(
            "dataset.path is not a valid URL. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with %40 for any @ in the password."
        )
    return url.set(drivername="postgresql+psycopg")


def _statement(request: ReadRequest) -> str:
    if request.dataset.query is not None:
        return request.dataset.query
    if request.dataset.table is None:
        raise InputError(
            "To read a database, name a table in dataset.table, or give dataset.query."
        )
    parts = ('"{}"'.format(part.replace('"', '""')) for part in request.dataset.table.split("."))
    return f"SELECT * FROM {'.'.join(parts)}"


def _fetch(connection: Connection, query: str, request: ReadRequest) -> pd.DataFrame:
    connection = connection.execution_options(postgresql_readonly=True, no_parameters=True)
    # Parallel workers would change the last digits of a sum from one run to the next.
    connection.exec_driver_sql("SET LOCAL max_parallel_workers_per_gather = 0")
    connection.exec_driver_sql("SET LOCAL synchronize_seqscans = off; SET LOCAL TIME ZONE 'UTC'")
    milliseconds = min(1000 * request.limits.seconds, 2**31 - 1)
    connection.exec_driver_sql(f"SET LOCAL statement_timeout = {milliseconds}")
    _refuse_effects(query, set(connection.exec_driver_sql(_VOLATILE).scalars()))
    # A cursor on the server takes a single SELECT and nothing else.
    result = connection.execution_options(stream_results=True).exec_driver_sql(query)
    columns, rows = list(result.keys()), list[object]()
    for batch in result.partitions(10_000):
        rows += map(tuple, batch)
        request.admit_table(len(rows) * len(columns) * BYTES_PER_CELL, QUERY)
    return pd.DataFrame(rows, columns=columns, dtype=object)


def _refuse_effects(query: str, functions: set[str]) -> None:
    """Any mention of a function counts, since SQL has several ways to write a call."""
    if re.search(r'(?i)u&"', query):
        raise InputError('dataset.query may not spell a name with U&"...". Write it out.')
    words = set(re.findall(r"[^\W\d][\w$]*", query.lower()))
    if named := sorted(name for name in functions if name.lower() in words):
        raise InputError(
            f"dataset.query names {listed(named)}, which can do more than read tables. Leave it "
            "out. If it is your own and only reads, declare it STABLE."
        )
