"""The rows that a query gave, in an order that is the same on every run."""

from __future__ import annotations

import re
from collections.abc import Sequence

from foldwise.core.columns import matching
from foldwise.core.lazy import np, pa, pc, pd
from foldwise.data.formats.frames import content_hash, read_frame
from foldwise.data.formats.raw_table import RawTable, ReadRequest

QUERY = "the query"
"""What messages call a query's result."""
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
_FINAL_ORDER = re.compile(r"(?is).*\border\s+by\s+([^()]+?)(?:\s+(?:limit|offset|fetch)\b[^()]*)?")
_ORDER_KEY = re.compile(r'(?i)\s*(?:\w+\.)?("[^"]+"|\w+)(?:\s+(?:asc|desc|nulls|first|last))*\s*')


def result_table(frame: pd.DataFrame, query: str, request: ReadRequest) -> RawTable:
    """Read a result. SQL leaves the order of rows open, so they are sorted by their values.

    If the query ends by ordering on columns of its result, only the rows that tie are sorted.
    """
    table = read_frame(frame, QUERY, request, "query")
    keys = frame.iloc[:, _ordered_by(query, list(table.columns))]
    is_new = (keys.ne(keys.shift()) & (keys.notna() | keys.shift().notna())).any(axis=1)
    columns = [is_new.cumsum().to_numpy(), *table.columns.values()]
    names = list(map(str, range(len(columns))))
    order = pc.sort_indices(pa.table(columns, names=names), [(n, "ascending") for n in names])
    table = table.take(order.to_numpy())
    table.lines[:] = np.arange(1, len(frame) + 1)
    return table.recording(sha256=content_hash(table))


def _ordered_by(query: str, names: Sequence[str]) -> list[int]:
    """The positions of the columns in a final ORDER BY, up to the first that is not one."""
    clause = _FINAL_ORDER.fullmatch(_COMMENT.sub(" ", query).rstrip("; \t\r\n"))
    numbered = {str(at): name for at, name in enumerate(names, 1)}
    positions = []
    for key in map(_ORDER_KEY.fullmatch, clause[1].split(",") if clause else ()):
        name = numbered.get(key[1], key[1].strip('"')) if key else ""
        if len(found := matching([name], names)[name]) != 1:
            break
        positions.append(names.index(found[0]))
    return positions
