"""Detecting a file's separator, and rewriting its text so that Arrow can parse it."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from foldwise.data.dataset import SEPARATORS
from foldwise.data.formats.header import SAMPLE_ROWS, Record, hints_in, is_value
from foldwise.data.formats.raw_table import ReadRequest

_UNIT_SEPARATOR = b"\x1f"
_QUOTED = rb'"[^"]*(?:""[^"]*)*'


def line_breaks(data: bytes) -> int:
    """Count the line ends, whether LF, CRLF or CR."""
    lone_returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + lone_returns


class BareQuoteError(Exception):
    """The file uses no quoting, so it has to be read again with quotes as plain text."""


class Dialect:
    """How fields are separated and quoted."""

    def __init__(self, separator: str, quoted: bool = True) -> None:
        self.name = next((n for n, mark in SEPARATORS.items() if mark == separator), separator)
        self._written = separator.encode()
        self._mark = _UNIT_SEPARATOR if separator == "::" else self._written
        self.delimiter = self._mark.decode()
        self.quoted = quoted and separator != "::"
        self._field_start = rb"(?:^|(?<=[\r\n" + re.escape(self._mark) + rb"]))"

    def simplified(self, block: bytes) -> bytes:
        """Rewrite a block with a one-byte separator and no spaces before an opening quote."""
        if not self.quoted:
            return block.replace(self._written, self._mark)
        if self._mark == b" ":
            pieces = block.split(b'"')
            pieces[::2] = map(_collapse_spaces, pieces[::2])
            return b'"'.join(pieces).strip(b" ")
        if b'"' in block and self._pads_a_quote(block):
            return re.sub(self._field_start + rb" *(" + _QUOTED + rb'"?)', rb"\1", block)
        return block

    def _pads_a_quote(self, block: bytes) -> bool:
        """Whether spaces stand between the start of a field and a quote."""
        ends = (b"", b"\r", b"\n", self._mark)
        return any(piece.rstrip(b" ")[-1:] in ends for piece in block.split(b' "')[:-1])

    def runaway_quote(self, block: bytes) -> int | None:
        """Return the 0-based line of a quote that spans lines and is never properly closed, if
        any."""
        ending = re.compile(rb'" *(?:[\r\n' + re.escape(self._mark) + rb"]|\Z)")
        for field in re.finditer(self._field_start + _QUOTED + rb'()"?', block):
            if line_breaks(field[0]) and not ending.match(block, field.start(1)):
                return line_breaks(block[: field.start()])
        return None

    def has_bare_quote(self, block: bytes, width: int) -> bool:
        """Whether a quote in a tab-separated block is plain text, as in the many such files that
        use no quoting. It is if it would join two lines that each have all `width` fields."""
        if self._mark != b"\t":
            return False
        for field in re.finditer(self._field_start + _QUOTED + rb'"?', block):
            if line_breaks(field[0]):
                start = max(block.rfind(end, 0, field.start()) for end in (b"\n", b"\r")) + 1
                lines = islice(re.compile(rb"[^\r\n]+").finditer(block, start), 2)
                return all(line[0].count(b"\t") == width - 1 for line in lines)
        return False

    def records(self, text: str, first_line: int = 1) -> Iterator[Record]:
        """Yield the non-blank rows of text that `simplified` has rewritten."""

        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
        )
        line = first_line
        try:
            for cells in reader:
                record = Record(line, list(map(str.strip, cells)))
                if any(record.cells):
                    yield record
                line = first_line + reader.line_num
        except csv.Error:
            # A field over the module's limit. It is data, so the rows above it hold the header.
            yield Record(line, ["..."])


def _collapse_spaces(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    for padded in (b" \n", b"\n ", b" \r", b"\r "):
        text = text.replace(padded, padded.strip(b" "))
    return text


def sniff(
    head: bytes, first_line: int, request: ReadRequest, quoted: bool
) -> tuple[Dialect, list[Record]]:
    """Return the dialect that best splits the first lines of a file, with those lines as
    records."""
    stated = request.dataset.delimiter
    marks = [stated] if stated else [m for m in SEPARATORS.values() if m.encode() in head + b","]
    header = request.dataset.header or 0
    trials = []
    for dialect in (Dialect(mark, quoted) for mark in marks):
        records = dialect.records(dialect.simplified(head).decode(), first_line)
        trials.append((dialect, list(islice(records, SAMPLE_ROWS + header))))
    if len(trials) == 1:
        return trials[0]
    return max(trials, key=lambda trial: _dialect_score(trial[1], request))


def _dialect_score(records: list[Record], request: ReadRequest) -> float:
    """Score a dialect: higher if rows have equal widths, values stay whole and expected names
    appear."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    if not records:
        return 0
    # Every text can be read as a single column, so that reading scores only a half.
    width, count = widths.most_common(1)[0] if widths else (1, len(records) / 2)
    cells = [cell for record in records[-3:] for cell in record.cells[:20] if cell]
    named = any(len(r.cells) == width and hints_in(r, request) for r in records[:20])
    return count / len(records) + sum(map(is_value, cells)) / len(cells) / 2 + named / 2
