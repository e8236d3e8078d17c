"""Telling the user which encoding was assumed for a file that is not Unicode."""

from __future__ import annotations

import re
from collections.abc import Iterator

from foldwise.core.lazy import np, pc
from foldwise.core.messages import Finding, Note
from foldwise.core.results import State
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.values.text import quoted, to_flags

_TEMPLATE = (
    "{file} is not Unicode, so it was read as {encoding}, which gives words such as {example}. If "
    "that is garbled, set dataset.encoding to the right one, such as cp1251, gbk or shift_jis"
)
_WORD = re.compile(r"[^\s,;]*[^\0-\x7f][^\s,;]*", re.ASCII)


def encoding_findings(table: RawTable) -> list[Finding]:
    """Return a finding if the file's encoding was a guess, and otherwise an empty list."""
    return [Finding("assumed_encoding", _TEMPLATE + ".", **fields) for _, fields in _assumed(table)]


def encoding_notes(table: RawTable) -> list[Note]:
    """Return the same warning for new rows, as a note on the row that has the example."""
    return [
        Note("assumed_encoding", np.array([row]), _TEMPLATE, **fields)
        for row, fields in _assumed(table)
    ]


def _assumed(table: RawTable) -> Iterator[tuple[int, State]]:
    """If the encoding was a guess, yield the row of an example word and the fields of the
    message."""
    if not table.encoding_assumed:
        return
    cells = [(0, heading) for heading in table.headings]
    for column in table.columns.values():
        if not isinstance(column, np.ndarray):
            rows = np.flatnonzero(to_flags(pc.invert(pc.string_is_ascii(column))))
            rows = rows[:: len(rows) // 200 + 1]
            cells += zip(rows.tolist(), column.take(rows).to_pylist(), strict=True)
    words = [(row, word) for row, cell in cells for word in _WORD.findall(cell[:200])]
    if words:
        # A wrong encoding shows best in the word with the most non-ASCII letters.
        row, word = max(words, key=lambda found: sum(not letter.isascii() for letter in found[1]))
        yield row, {"file": table.name, "encoding": table.how["encoding"], "example": quoted(word)}
