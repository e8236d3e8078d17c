"""A Parquet file, or a folder of parts that Spark, Dask or Arrow wrote as one table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from foldwise.core.buffers import arrow_reader
from foldwise.core.errors import InputError
from foldwise.core.lazy import pa
from foldwise.data.formats.frames import arrow_frame, read_frame, with_plain_types
from foldwise.data.formats.raw_table import RawTable, ReadRequest

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData, ParquetFile

_INT96_UNIT = "us"
"""The unit for Spark's INT96 timestamps. In nanoseconds, 9999-12-31 would overflow to 1816."""
_FIRST_ROWS, _SAMPLE_ROWS = 500, 10_000
_SERIAL = re.compile(r"[0-9a-f]{8}[0-9a-f-]{8,}|\d+")


def read_parquet(source: Path | BytesIO, name: str, request: ReadRequest) -> RawTable:
    """Read a Parquet file, or the bytes of an unpacked one, once its size has passed the limits."""
    from pyarrow import parquet

    stream = pa.OSFile(str(source)) if isinstance(source, Path) else arrow_reader(source.getvalue())
    with _parquet_errors(name), stream:
        file = parquet.ParquetFile(stream, coerce_int96_timestamp_unit=_INT96_UNIT)
        request.admit_table(_size(file.metadata), name)
        _check_decoded_size(file, file.metadata.num_rows, name, request)
        return _raw_table(file.read(), name, request)


def parquet_parts(folder: Path) -> list[Path]:
    return numbered_parts(folder, (".parquet", ".parq", ".pq"))


def numbered_parts(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """List the parts of a partitioned table in order, or nothing if the folder is not one.

    Parts differ in name only by serial numbers, so train.parquet and test.parquet are not combined.
    """
    parts = []
    for child in folder.iterdir():
        if child.name.startswith((".", "_")):
            continue
        if child.is_dir() and "=" in child.name and not child.is_symlink():
            parts += numbered_parts(child, suffixes)
        elif child.name.lower().endswith(suffixes):
            parts.append(child)
    if len({_SERIAL.sub("0", part.name) for part in parts}) > 1:
        return []
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), part.as_posix()))


def read_parquet_parts(folder: Path, request: ReadRequest) -> RawTable:
    """Read all the parts. A subfolder such as `year=2020` gives its rows that column."""
    from pyarrow import dataset, parquet

    form = dataset.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT)
    paths = [part.as_posix() for part in parquet_parts(folder)]
    options = {"format": form, "partitioning": "hive", "partition_base_dir": folder.as_posix()}
    with _parquet_errors(folder.name):
        found = dataset.dataset(paths, **options)
        parts = list(found.get_fragments())
        request.admit_table(sum(_size(part.metadata) for part in parts), folder.name)
        largest = max(parts, key=lambda part: part.metadata.num_rows)
        with parquet.ParquetFile(largest.path) as file:
            rows = sum(part.metadata.num_rows for part in parts)
            _check_decoded_size(file, rows, folder.name, request)
        # Arrow would take the first part's columns and types for all.
        schemas = [*(part.physical_schema for part in parts), found.schema]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        return _raw_table(
            dataset.dataset(paths, schema, **options).to_table(), folder.name, request
        )


def parquet_batches(path: Path, size: int, request: ReadRequest) -> Iterator[RawTable]:
    """Read a file, or a folder of parts, in batches of about `size` bytes."""
    from pyarrow import dataset, parquet

    paths = [part.as_posix() for part in (parquet_parts(path) if path.is_dir() else [path])]
    options = {"partitioning": "hive", "partition_base_dir": path.as_posix()}
    above = 0
    with _parquet_errors(path.name):
        for part in dataset.dataset(paths, **options if path.is_dir() else {}).get_fragments():
            keys = dataset.get_partition_keys(part.partition_expression)
            reading = {"coerce_int96_timestamp_unit": _INT96_UNIT, "pre_buffer": False}
            with parquet.ParquetFile(part.path, buffer_size=1 << 20, **reading) as file:
                for batch in file.iter_batches(max(int(size / _row_bytes(file)), 1)):
                    rows = pa.table(batch)
                    for name in sorted(keys.keys() - set(rows.column_names)):
                        rows = rows.append_column(name, pa.repeat(keys[name], len(rows)))
                    table = _raw_table(with_plain_types(rows), path.name, request)
                    typed = dict(zip(table.columns, _without_index(rows).columns, strict=True))
                    yield replace(table, lines=table.lines + above, typed=typed)
                    above += len(rows)
    if not above:
        raise InputError(f"{path.name} has no rows of data.")


@contextmanager
def _parquet_errors(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:  # Arrow's is an ArrowException too, but says nothing about the file.
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the Parquet data in {name}: {error}") from None


def _size(metadata: FileMetaData) -> int:
    """Estimate a file's size in memory, in bytes."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return int(
        max(metadata.num_rows * metadata.num_columns * 8, sum(g.total_byte_size for g in groups))
    )


def _row_bytes(file: ParquetFile) -> float:
    """The size of a row once it is read. The first rows show repeated text, which is stored once,
    and the declared size shows long text that comes later."""
    first = next(file.iter_batches(_FIRST_ROWS), None)
    decoded = sum(c.nbytes for c in _growing(first)) / len(first) if first else 0
    return max(decoded, _size(file.metadata) / max(file.metadata.num_rows, 1), 1)


def _growing(batch: pa.RecordBatch) -> Iterator[pa.Array]:
    """A categorical column's levels do not grow with the rows."""
    return (c.indices if pa.types.is_dictionary(c.type) else c for c in batch.columns)


def _check_decoded_size(file: ParquetFile, rows: int, name: str, request: ReadRequest) -> None:
    """Judge the memory of `rows` rows by the file's first ones. The declared size is too low for
    repeated text, which is stored once."""
    if rows > _SAMPLE_ROWS and (first := next(file.iter_batches(_SAMPLE_ROWS), None)):
        request.check_memory(sum(c.nbytes for c in _growing(first)) / len(first) * rows, name)


def _raw_table(table: pa.Table, name: str, request: ReadRequest) -> RawTable:
    table.validate(full=True)
    return read_frame(arrow_frame(_without_index(table)), name, request, "parquet")


def _without_index(table: pa.Table) -> pa.Table:
    """pandas and Dask store an index with no name as a column of its own."""
    index = [n for n in table.column_names if n.startswith(("__index_level_", "__null_dask_index"))]
    return table.drop_columns(index)
