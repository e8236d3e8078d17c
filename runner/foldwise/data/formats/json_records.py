"""JSON and JSON Lines."""

from __future__ import annotations

import json
from typing import IO

from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.wording import listed, suggestion
from foldwise.data.formats.decoding import Utf8Blocks
from foldwise.data.formats.frames import read_frame
from foldwise.data.formats.raw_table import RawTable, ReadRequest


def read_json(stream: IO[bytes], name: str, request: ReadRequest) -> RawTable:
    """Read a record per line, or one document. A nested key becomes the column `outer.inner`."""
    blocks = Utf8Blocks(stream, name, request)
    text = b"".join(blocks).decode()
    try:
        frame = _frame(_document(text, name), name, request.dataset.member)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"Cannot read the JSON in {name} as a table: {error}.") from None
    return blocks.recorded_in(read_frame(frame, name, request, "json"))


def _document(text: str, name: str) -> object:
    """Parse one JSON document, or else JSON Lines as a list of records."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if text[: error.pos].strip().count("\n") or not text[: error.pos].strip().endswith(
            ("}", "]")
        ):
            raise
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(f"Line {number:,} of {name} is not valid JSON: {error.msg}.") from None
    return records


def _frame(document: object, name: str, member: str | None) -> pd.DataFrame:
    """Find the table in a parsed document. `member` chooses among several lists of records."""
    if isinstance(document, list):
        return _rows(document)
    if not isinstance(document, dict):
        raise TypeError("it holds a single value")
    if {"columns", "data"} <= document.keys():
        return pd.DataFrame(document["data"], columns=document["columns"], dtype=object)
    lists = [key for key, value in document.items() if _are_records(value)]
    if lists:
        if member is not None and member not in lists and len(lists) > 1:
            raise InputError(
                f"dataset.member: {name} has no '{member}'. {suggestion(member, lists)}"
            )
        if member not in lists and len(lists) > 1:
            raise InputError(
                f"{name} holds several tables: {listed(lists)}. Choose one with dataset.member."
            )
        return _rows(document[member if member in lists else lists[0]])
    values = list(document.values())
    if all(isinstance(value, list) for value in values):
        return pd.DataFrame(document, dtype=object)
    if all(isinstance(value, dict) for value in values):
        # pandas writes a mapping per column, keyed by row. Others write a record per id.
        by_column = pd.DataFrame(document, dtype=object)
        are_rows = all(label.isdecimal() for label in by_column.index)
        return by_column if are_rows or len(by_column) > len(values) else _rows(values)
    return _rows([document])


def _are_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _rows(rows: list[object]) -> pd.DataFrame:
    if rows and all(isinstance(row, list) for row in rows) and _are_names(rows[0]):
        return pd.DataFrame(rows[1:], columns=rows[0], dtype=object)
    if not _are_records(rows):
        raise TypeError("it needs an object for each row, or a first row of names")
    # Use the object dtype, or a column of long ids with a gap would be rounded to floats.
    return _flattened(pd.DataFrame(rows, dtype=object))


def _are_names(row: object) -> bool:
    return isinstance(row, list) and all(isinstance(cell, str) for cell in row)


def _flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """Expand each column of objects into columns named `outer.inner`."""
    parts = []
    for key, column in frame.items():
        is_nested = np.array([isinstance(value, dict) for value in column.to_numpy()])
        if not is_nested.any() or column[~is_nested].count():
            parts.append(column.mask(is_nested))
        if is_nested.any():
            inner = [value if isinstance(value, dict) else {} for value in column]
            parts.append(_flattened(pd.DataFrame(inner, dtype=object)).add_prefix(f"{key}."))
    return pd.concat(parts, axis=1) if parts else frame
