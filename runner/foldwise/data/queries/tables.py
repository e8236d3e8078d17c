"""`dataset.query` over the files of `dataset.tables`, in a DuckDB that can reach nothing else."""

from __future__ import annotations

import glob
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from foldwise.core.errors import InputError
from foldwise.core.lazy import pa
from foldwise.core.machine import available_memory
from foldwise.core.results import State
from foldwise.core.wording import listed
from foldwise.data.formats.frames import arrow_frame, with_plain_types
from foldwise.data.formats.parquet import parquet_parts
from foldwise.data.formats.raw_table import RawTable, ReadRequest
from foldwise.data.joins.joined_file import JoinedFile
from foldwise.data.joins.settings import Join, TableFile
from foldwise.data.queries.results import QUERY, result_table
from foldwise.data.sources.files import File, first_bytes, reporting_read_errors

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MEMORY_SHARE = 0.5
"""DuckDB's share of the memory limit. Past it, DuckDB works through temporary files."""


def query_tables(request: ReadRequest) -> RawTable:
    """Run the query. The result's `sources` are the manifest's entries for the files."""
    import duckdb

    query, tables, limits = str(request.dataset.query), request.dataset.tables or {}, request.limits
    settings: State = {
        # With more threads, the last digits of a sum differ from one run to the next.
        "threads": 1,
        "memory_limit": f"{_MEMORY_SHARE * (limits.memory_bytes or available_memory()):.0f}B",
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
    }
    with (
        tempfile.TemporaryDirectory() as spill,
        duckdb.connect(config=settings | {"temp_directory": spill}) as database,
    ):
        timer = threading.Timer(limits.seconds, database.interrupt)
        try:
            kinds = [statement.type for statement in database.extract_statements(query)]
            if kinds != [duckdb.StatementType.SELECT]:
                raise InputError("dataset.query must be one SELECT statement.")
            opened: list[str] = []
            sources = [_declare(database, *table, request, opened) for table in tables.items()]
            database.execute("SET allowed_paths = ?", [opened])
            database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            database.execute("SET enable_external_access = false; SET lock_configuration = true")
            timer.start()
            rows = _fetch(database, query, request)
        except duckdb.InterruptException:
            raise InputError(
                f"dataset.query did not finish within limits.seconds={limits.seconds:,}. Simplify "
                "it, or raise that limit."
            ) from None
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            reason = " ".join(str(error).partition("\nLINE")[0].split()).rstrip(".")
            raise InputError(
                f"dataset.query failed: {reason}. The tables that it can read: {listed(tables)}."
            ) from None
        finally:
            timer.cancel()
    table = result_table(arrow_frame(with_plain_types(rows)), query, request)
    return replace(table, sources=sources).recording(path=QUERY)


def _declare(
    database: DuckDBPyConnection,
    name: str,
    given: str | TableFile,
    request: ReadRequest,
    opened: list[str],
) -> State:
    """Make one table, and return its manifest entry. Parquet files are added to `opened`."""
    settings = {"path": given} if isinstance(given, str) else vars(given)
    join = Join(**settings, name=name, key=())
    source = JoinedFile(join, f"dataset.tables.{name}", request.dataset, request.limits, {})
    if source.file and (parts := _parquet_files(source.file)):
        patterns = [glob.escape(part.as_posix()) for part in parts]
        opened += [*patterns, *map(Path.as_posix, parts)]
        is_folder = source.file.path.is_dir()
        view = database.read_parquet(patterns, hive_partitioning=is_folder, union_by_name=is_folder)
        view.create_view(name)
        [(rows,)] = view.count("*").fetchall()
        record = {"rows": rows, "path": str(source.file.path), "sha256": source.file.sha256()}
        return {"role": "table", "format": "parquet", **record}
    # Other formats go through foldwise's readers, which know their dates and decimal commas.
    quoted = '"{}"'.format(name.replace('"', '""'))
    start = f"CREATE TABLE {quoted} AS"
    for batch in source.batches(text=request.dataset.text):
        database.register("_batch_", pa.Table.from_pandas(batch.frame, preserve_index=False))
        database.execute(f"{start} FROM _batch_").unregister("_batch_")
        start = f"INSERT INTO {quoted}"
    return source.record | {"role": "table"}


def _parquet_files(file: File) -> list[Path]:
    """The files that DuckDB can scan where they lie."""
    with reporting_read_errors(file.name):
        if file.path.is_dir():
            return parquet_parts(file.path)
        is_plain = file.member is None and first_bytes(file.open).startswith(b"PAR1")
        return [file.path] if is_plain else []


def _fetch(database: DuckDBPyConnection, query: str, request: ReadRequest) -> pa.Table:
    """Stop as soon as the result is too large to hold."""
    reader = pa.RecordBatchReader.from_stream(database.sql(query))
    batches, size = [], 0
    for batch in reader:
        batches.append(batch)
        request.admit_table(size := size + batch.nbytes, QUERY)
    return pa.Table.from_batches(batches, reader.schema)
