"""Reading details that python-calamine does not report from a workbook's XML."""

from __future__ import annotations

import re
import zipfile
from typing import IO

_CELL = (
    rb'<c r="([A-Z]{1,3})(\d+)"([^>]*)><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>|<v ?/>)?</c>'
)
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def column_number(letters: bytes) -> int:
    """Convert a spreadsheet's column letters to a number: A is 1, and AA is 27."""
    return sum((code - 64) * 26**place for place, code in enumerate(letters[::-1]))


def uncalculated_cells(stream: IO[bytes], sheet: str) -> list[tuple[int, int]]:
    """List the row number and column position of each .xlsx formula with no stored result.

    Libraries that write workbooks cannot evaluate formulas, so they store no result, or 0 for all.
    """
    from xml.etree import ElementTree

    if not zipfile.is_zipfile(stream):
        return []
    with zipfile.ZipFile(stream) as archive:
        try:
            book = archive.read("xl/workbook.xml")
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            entry = next(
                e
                for e in ElementTree.fromstring(book).iterfind("*/{*}sheet")
                if e.get("name") == sheet
            )
            link = next(value for key, value in entry.items() if key.endswith("}id"))
            target = next(e.attrib["Target"] for e in links if e.get("Id") == link)
            content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
        except (KeyError, StopIteration, ElementTree.ParseError):
            return []
    formulas = re.findall(_CELL, content) if re.search(rb"<f[ >]", content) else []
    placeholders = b'fullCalcOnLoad="1"' in book and all(value == b"0" for *_, value in formulas)
    return [
        (int(row), column_number(letters) - 1)
        for letters, row, attributes, value in formulas
        # A text formula may really have returned an empty string.
        if placeholders or not (value or b't="str"' in attributes)
    ]


def open_document_merges(
    stream: IO[bytes], sheet: str
) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and last cell of each merged range of an .ods sheet, counted from 0."""
    from xml.etree import ElementTree

    with zipfile.ZipFile(stream) as archive:
        content = archive.read("content.xml")
    if b"-spanned=" not in content:
        return []
    ranges, top = [], 0
    tables = ElementTree.fromstring(content).iter(f"{_TABLE}table")
    for row in next(t for t in tables if t.get(f"{_TABLE}name") == sheet).iter(
        f"{_TABLE}table-row"
    ):
        left = 0
        for cell in row:
            rows, columns = (
                int(cell.get(f"{_TABLE}number-{way}-spanned", 1)) for way in ("rows", "columns")
            )
            if rows * columns > 1:
                ranges.append(((top, left), (top + rows - 1, left + columns - 1)))
            left += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        top += int(row.get(f"{_TABLE}number-rows-repeated", 1))
    return ranges
