"""Tidy CSV at full precision, safe to open in a spreadsheet and unchanged when read back."""

from __future__ import annotations

import csv
import io
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from foldwise.core.buffers import arrow_reader
from foldwise.core.lazy import pa, pc
from foldwise.core.machine import available_cores
from foldwise.core.parallel import in_threads
from foldwise.core.results import Table
from foldwise.store.files import write_file

Schema = dict[str, str]
"""Each column's kind: `text`, `integer`, `number` or `flag`."""

# A spreadsheet runs text that starts like a formula, unless an apostrophe comes first. Text that
# already looks escaped gets one more, so that taking one off always restores the original.
_FORMULA = r"^'*[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"
_BLOCK_ROWS = 100_000
"""How many rows one thread formats at a time."""
_TYPES = {"text": "string", "integer": "int64", "number": "float64", "flag": "bool"}


class Csv(NamedTuple):
    content: bytes
    schema: Schema


def write_table(path: Path, table: Table) -> None:
    write_file(path, to_csv(table).content)


def to_csv(table: Table, has_header: bool = True) -> Csv:
    """Format a table as CSV, and return it with the schema that `read_table` needs."""
    from pyarrow import csv as arrow_csv

    names = [str(name) for name in table]
    columns = [pa.array(values, from_pandas=True) for _, values in table.items()]
    kinds = [_kind(column.type) for column in columns]
    columns = [
        _distinct_texts(column) if kind == "text" else column
        for column, kind in zip(columns, kinds, strict=True)
    ]
    header = io.StringIO()
    csv.writer(header).writerow(_escape_formulas(pa.array(names, "string")).to_pylist())
    # Arrow quotes all text or none of it.
    quoted = any(
        pc.any(pc.match_substring_regex(column.dictionary, '[,"\r\n]')).as_py()
        for column, kind in zip(columns, kinds, strict=True)
        if kind == "text"
    )
    options = arrow_csv.WriteOptions(
        include_header=False, batch_size=8192, quoting_style="needed" if quoted else "none"
    )
    body = pa.table(columns if quoted else list(map(_preformatted, columns)), names=names)

    def lines(start: int) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        arrow_csv.write_csv(body.slice(start, _BLOCK_ROWS), sink, options)
        return sink.getvalue()

    starts = range(0, len(body), _BLOCK_ROWS)
    file = io.BytesIO()
    if has_header:
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    file.writelines(in_threads(lines, starts, min(len(starts), available_cores()) or 1))
    return Csv(file.getvalue(), dict(zip(names, kinds, strict=True)))


def read_table(content: bytes, schema: Schema, only: Collection[str] | None = None) -> pa.Table:
    """Parse CSV that `to_csv` wrote. If `only` is given, read just those columns."""
    from pyarrow import csv as arrow_csv

    kinds = {name: kind for name, kind in schema.items() if only is None or name in only}
    table = arrow_csv.read_csv(
        arrow_reader(content),
        arrow_csv.ReadOptions(column_names=list(schema), skip_rows_after_names=1),
        arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(
            column_types={name: _TYPES[kind] for name, kind in schema.items()},
            include_columns=list(kinds),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    columns = [
        pc.replace_substring_regex(column, f"^'({_FORMULA[1:]})", r"\1")
        if kind == "text"
        else column
        for column, kind in zip(table.columns, kinds.values(), strict=True)
    ]
    return pa.table(columns, names=list(kinds))


def _kind(data_type: pa.DataType) -> str:
    if pa.types.is_integer(data_type):
        return "integer"
    if pa.types.is_floating(data_type) or pa.types.is_null(data_type):
        return "number"
    return "flag" if pa.types.is_boolean(data_type) else "text"


def _distinct_texts(column: pa.Array) -> pa.DictionaryArray:
    """Dictionary-encode a text column and escape its formulas, so each distinct value is handled
    once."""
    whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    is_encoded = pa.types.is_dictionary(whole.type)
    codes = whole if is_encoded else whole.cast("string").dictionary_encode()
    return pa.DictionaryArray.from_arrays(
        codes.indices, _escape_formulas(codes.dictionary.cast("string"))
    )


def _preformatted(column: pa.Array) -> pa.Array:
    """Pre-format a long float column that has few distinct values, since formatting floats is
    slow."""
    if len(column) < _BLOCK_ROWS or column.type != pa.float64():
        return column
    return (
        _distinct_texts(column.dictionary_encode()) if len(column[:1000].unique()) < 100 else column
    )


def _escape_formulas(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""
    risky = pc.match_substring_regex(texts, _FORMULA)
    if not pc.any(risky).as_py():
        return texts
    risky = pc.and_not(risky, pc.match_substring_regex(texts, _PLAIN_NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", texts, ""), texts)
