"""Tables whose columns have types already: DataFrames and Parquet files."""

from __future__ import annotations

import hashlib
from typing import IO

from runner.core.errors import InputError
from runner.core.lazy import np, pa, pd
from runner.data.formats.header import column_names
from runner.data.formats.raw_table import RawTable, ReadRequest
from runner.data.values.dates import DATETIME
from runner.data.values.text import RawColumn, TextColumn, as_text

FRAME = "the DataFrame"
"""What messages call a table that was passed from Python."""


def read_parquet(stream: IO[bytes], name: str, request: ReadRequest) -> RawTable:
    """Read a Parquet file, once its declared size has passed the limit."""
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(stream)
        size = file.metadata.num_rows * file.metadata.num_columns * 8
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        request.admit(max(size, sum(group.total_byte_size for group in groups)), name)
        table = file.read().replace_schema_metadata()
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the Parquet file {name}: {error}") from None
    # pandas stores an index with no name as a column of its own.
    table = table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")])
    frame = table.to_pandas(split_blocks=True, integer_object_nulls=True)
    return read_frame(frame, name, request, "parquet")


def read_frame(
    frame: pd.DataFrame, name: str, request: ReadRequest, form: str = "frame"
) -> RawTable:
    """Read a DataFrame. `form` is the format that the manifest records."""
    if frame.empty:
        raise InputError(f"{name} has no rows of data.")
    written = [str(column) for column in frame.columns]
    names = column_names(written, request, name)
    series = dict(zip(names, (values for _, values in frame.items()), strict=True))
    categories = [n for n in names if isinstance(series[n].dtype, pd.CategoricalDtype)]
    columns = {column: _column(values) for column, values in series.items()}
    lines = np.arange(1, len(frame) + 1)
    return RawTable(name, columns, lines, {"format": form}, text=categories, headings=written)


def _column(values: pd.Series) -> RawColumn:
    kind = pd.api.types.infer_dtype(values) if values.dtype == object else None
    if kind in ("floating", "decimal", "mixed-integer-float"):
        values = pd.to_numeric(values)
    if values.dtype.kind == "M":
        return pd.to_datetime(values, utc=True).dt.tz_localize(None).to_numpy(DATETIME)
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    if values.dtype.kind in "iuf":
        numbers = values.to_numpy(np.float64, na_value=np.nan)
        # A long id would lose digits as a float.
        if values.dtype.kind == "f" or not (np.abs(numbers) >= 2**53).any():
            return numbers
    if isinstance(values.dtype, pd.StringDtype) or kind == "string":
        return pa.array(values, pa.large_string(), from_pandas=True)
    if kind is not None:  # Objects of any sort, which need not even be hashable.
        return pa.array(map(as_text, values), pa.large_string())
    cells = TextColumn.of(values)
    return cells.values.take(cells.codes)


def content_hash(table: RawTable) -> str:
    """A checksum of names and values, which stands in for that of a file."""
    digest = hashlib.sha256()
    for name, column in table.columns.items():
        digest.update(repr(name).encode())
        if isinstance(column, np.ndarray):
            digest.update(np.ascontiguousarray(column).view(np.uint8).data)
        else:
            digest.update(pd.util.hash_array(column.to_numpy(zero_copy_only=False)))
    return digest.hexdigest()
