"""Tables whose columns have types already, such as DataFrames."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa, pc, pd
from foldwise.data.formats.header import column_names
from foldwise.data.formats.raw_table import RawTable, ReadRequest
from foldwise.data.values.dates import DATETIME
from foldwise.data.values.text import RawColumn, TextColumn, as_text

FRAME = "the DataFrame"
"""What messages call a table that was passed from Python."""


def as_frame(data: object) -> pd.DataFrame:
    """Convert a table passed from Python (pandas, Polars, Arrow or dicts) to a DataFrame."""
    if isinstance(data, pd.DataFrame):
        return data
    try:
        if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
            return as_frame(data[0]) if len(data) == 1 else pd.DataFrame(map(dict, data))
        if isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values())):
            # Keep a single row's cells as objects. `read_frame` infers their types.
            cells = np.array([list(data.values())], object)
            return pd.DataFrame(cells, pd.RangeIndex(1), pd.Index(list(data), object), object)
        if isinstance(data, Mapping):
            return pd.DataFrame(dict(data))
        if hasattr(data, "__arrow_c_stream__"):
            return arrow_frame(pa.table(data))
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"The data cannot be read as a table: {error}.") from None
    raise InputError(
        f"The data is a {type(data).__name__}. Pass a pandas or Polars DataFrame, an Arrow table, "
        "a dict of columns or a list of dicts, or name a file with dataset.path."
    )


def arrow_frame(table: pa.Table) -> pd.DataFrame:
    """Convert an Arrow table to pandas, without turning integer columns that have nulls into
    floats."""
    return table.replace_schema_metadata().to_pandas(split_blocks=True, integer_object_nulls=True)


def with_plain_types(table: pa.Table) -> pa.Table:
    """Convert in Arrow the columns that pandas would hold as one Python object to a cell."""

    def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_date(column.type):
            return column.cast(pa.timestamp("us"))
        if pa.types.is_decimal(column.type) and column.type.scale:
            return column.cast(pa.string()).cast(pa.float64())
        is_whole = pa.types.is_integer(column.type) and column.null_count
        return column.cast(pa.string()) if is_whole or pa.types.is_decimal(column.type) else column

    return pa.table(list(map(plain, table.columns)), names=table.column_names)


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
    grades = {
        column: TextColumn.of(series[column].cat.categories.to_series()).text().dropna().tolist()
        for column in categories
        if series[column].cat.ordered
    }
    lines = np.arange(1, len(frame) + 1)
    types = {n: _value_type(series[n]) for n in present(request.dataset.roles.values(), names)}
    return RawTable(
        name,
        columns,
        lines,
        {"format": form},
        text=categories,
        headings=written,
        grades=grades,
        types=types,
    )


def _value_type(values: pd.Series) -> str:
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    return str(pd.api.types.infer_dtype(values.cat.categories if is_categorical else values))


def _column(values: pd.Series) -> RawColumn:
    """Convert a Series to floats, datetimes or Arrow text."""
    if isinstance(values.dtype, pd.ArrowDtype):
        values = arrow_frame(pa.table({"values": pa.array(values)}))["values"]
    kind = pd.api.types.infer_dtype(values) if values.dtype == object else None
    if kind in ("floating", "decimal", "mixed-integer-float"):
        values = pd.to_numeric(values)
    elif kind == "integer" and not values.hasnans:
        values = values.infer_objects()
    if values.dtype.kind == "M":
        if str(values.dt.tz) not in ("None", "UTC"):
            return _with_offsets(values)
        return values.dt.tz_localize(None).to_numpy(DATETIME)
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


def _with_offsets(times: pd.Series) -> pa.Array:
    """Write times that have a zone as text, which keeps both the local time and its offset.

    pandas applies the zone, because Arrow needs a database of zones that some systems lack.
    """
    local, utc = times.dt.tz_localize(None), times.dt.tz_convert(None)
    codes, offsets = pd.factorize((local - utc).dt.total_seconds() / 60)
    written = ["{}{:02}{:02}".format("-+"[m >= 0], *divmod(int(abs(m)), 60)) for m in offsets]
    clock = pa.array(local.to_numpy(DATETIME), from_pandas=True).cast(pa.string())
    offset = pa.array(written, pa.string()).take(pa.array(codes, mask=codes < 0))
    return pc.binary_join_element_wise(clock, offset, "")


def content_hash(table: RawTable) -> str:
    """Hash a table's column names and values. This is the checksum of data that has no file."""
    digest = hashlib.sha256()
    for name, column in table.columns.items():
        digest.update(repr(name).encode())
        if isinstance(column, np.ndarray):
            digest.update(np.ascontiguousarray(column).view(np.uint8).data)
        else:
            digest.update(pd.util.hash_array(column.to_numpy(zero_copy_only=False)))
    return digest.hexdigest()
