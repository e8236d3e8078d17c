"""The first table of a paper, with a column for each outcome or group."""

from __future__ import annotations

import math
from collections.abc import Iterator

from foldwise.core.wording import listed, shown
from foldwise.report.blocks import Blocks, DataTable, Section
from foldwise.report.view import FolderView, Record, grouped
from foldwise.report.wording import term_label

section = Section("Characteristics", 11)


@section.part("characteristics")
def tables(view: FolderView) -> Blocks:
    groupings = grouped(view.records("characteristics"), "by")
    for number, (by, lines) in enumerate(groupings.items(), start=1):
        columns = grouped(lines, "column")
        body = [row for own in columns.values() for row in _rows(own)]
        sizes = {"": "n"} | {_heading(line): shown(line["rows"]) for line in lines}
        caption = "Table 1 of a paper. output.by chooses the groups."
        if left_out := [name for name in view.cleaned_columns() if name not in {by, *columns}]:
            caption += f" It leaves out {listed(left_out)}."
        title = "Characteristics" + (f" {number}" if len(groupings) > 1 else "")
        note = _note(view, body)
        yield DataTable(title, caption, [*body, sizes], footer_start=len(body), note=note)


def _heading(line: Record) -> str:
    return "All" if line["group"] is None else term_label(f"{line['by']}={line['group']}")


def _rows(lines: list[Record]) -> Iterator[Record]:
    """The rows of one column. The first also compares the groups."""
    whole, name = lines[0], lines[0]["column"]
    cells: dict[str, Record] = {}
    for line in lines:
        for label, text in _figures(line, whole):
            cells.setdefault(f"{name}{label}", {})[_heading(line)] = text
    if whole["gaps"]:
        cells[f"{name}, missing"] = {_heading(line): shown(line["gaps"]) for line in lines}
    difference, p_value = whole["standardised_difference"], whole["p_value"]
    compared = {
        "SMD": None if difference is None else f"{difference:.2f}",
        "p": None if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}",
    }
    for label, row in cells.items():
        yield {"": term_label(label)} | row | compared
        compared = {}


def _figures(line: Record, whole: Record) -> Iterator[tuple[str, str]]:
    """The end of each row's label, and this group's cell in that row."""
    is_empty = line["count"] is None
    if line["level"] is not None:
        text = "" if is_empty else f"{line['count']:,} ({100 * line['share']:.1f})"
        yield f"={line['level']}, n (%)", text
        return
    spread = whole["sd"] and (whole["q75"] - whole["q25"] or whole["sd"])
    mean, sd, median, q25, q75 = (
        _rounded(line[name], spread) for name in ("mean", "sd", "median", "q25", "q75")
    )
    yield ", mean (SD)", f"{mean} ({sd})" if sd else mean
    yield ", median (IQR)", "" if is_empty else f"{median} ({q25} to {q75})"


def _rounded(value: float | None, spread: float | None) -> str:
    """A figure to the third digit of its column's spread, so that a row's decimals agree."""
    if value is None or not spread or not 1e-6 < spread < 1e12:
        return shown(value)
    places = max(2 - math.floor(math.log10(spread)), 0)
    return f"{value:z{',' * (abs(value) >= 1e4)}.{places}f}"


def _note(view: FolderView, body: list[Record]) -> str:
    sentences = ["Percentages leave out missing values."]
    if view.setting("dataset.weight") or view.setting("dataset.trials"):
        sentences.append("All figures but the counts are weighted.")
    if any(row.get("SMD") for row in body):
        sentences.append("SMD is the largest standardised difference between two groups.")
    if any(row.get("p") for row in body):
        sentences.append("p is from Welch's test of means, or Pearson's chi-squared test.")
    return " ".join(sentences)
