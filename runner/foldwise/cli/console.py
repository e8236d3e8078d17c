"""Plain-text tables and paragraphs, with bold headings on a terminal."""

from __future__ import annotations

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from foldwise.core.wording import shown

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Escape control characters, so that text from the data cannot control the terminal."""
    text = _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def heading(text: str) -> None:
    bold = sys.stdout.isatty() and "NO_COLOR" not in os.environ
    print(f"\x1b[1m{printable(text)}\x1b[0m" if bold else printable(text))


def paragraph(text: str, lead: str = "  ") -> None:
    """Print text after `lead`: wrapped on a terminal, and on one line in a pipe."""
    if sys.stdout.isatty():
        width = max(min(shutil.get_terminal_size().columns, 110) - len(lead), 30)
        lines = textwrap.wrap(
            printable(text), width, break_long_words=False, break_on_hyphens=False
        )
        print(lead + f"\n{' ' * len(lead)}".join(lines))
    else:
        print(lead + printable(text))


def facts(lines: Mapping[str, str]) -> None:
    """Print labelled lines, with their texts aligned."""
    width = max(map(len, lines), default=0)
    for label, text in lines.items():
        paragraph(text, f"  {printable(label):{width}}  ")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with numbers aligned right and text aligned left."""
    rows = list(rows)
    is_text = [any(isinstance(row[at], str | bool) for row in rows) for at in range(len(header))]
    lines = [[printable(cell(value)) for value in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, is_text, strict=True)
        print("  " + "  ".join(t.ljust(w) if left else t.rjust(w) for t, w, left in cells).rstrip())


def cell(value: object) -> str:
    return " ".join(shown(value, digits=5).splitlines())
