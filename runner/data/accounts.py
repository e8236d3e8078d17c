"""The tables and the line that tell a user what reading and cleaning did."""

from __future__ import annotations

from collections.abc import Sequence

from runner.core.lazy import np, pa
from runner.core.results import Table
from runner.core.wording import counted, listed
from runner.data.kinds import kind_of
from runner.data.sheets import Sheet

_QUOTED_ROWS = 100


def ledger_table(sheets: Sequence[Sheet]) -> Table:
    """A line per step. With a test file, a step's counts are over both files."""
    steps: dict[tuple[int, str], list[int]] = {}
    for sheet in sheets:
        for entry in sheet.ledger.entries:
            counts = steps.setdefault((entry.order, entry.rule), [0, 0])
            counts[0] += len(entry.dropped)
            counts[1] += entry.cells_changed
    order = sorted(steps, key=lambda step: step[0])
    dropped, changed = np.array([steps[step] for step in order]).T
    after = sum(len(sheet.grid.lines) for sheet in sheets) - np.cumsum(dropped)
    return {
        "step": np.arange(len(order)),
        "rule": [rule for _, rule in order],
        "rows_before": after + dropped,
        "rows_after": after,
        "cells_changed": changed,
    }


def dropped_table(sheets: Sequence[Sheet]) -> Table:
    """Every dropped row, and the text of the first that each step dropped."""
    parts = []
    for sheet in sheets:
        for entry in sheet.ledger.entries:
            count = len(entry.dropped)
            quoted = sheet.quote(entry.dropped[:_QUOTED_ROWS]) if count else []
            texts = [pa.array(quoted, "string"), pa.nulls(count - len(quoted), "string")]
            part = {
                "row": entry.dropped.astype(np.int64) + 1,
                "rule": pa.repeat(entry.rule, count),
                "line": sheet.grid.lines[entry.dropped].astype(np.int64),
                "text": pa.concat_arrays(texts),
            }
            if len(sheets) > 1:
                part["file"] = pa.repeat(sheet.grid.name, count)
            parts.append(pa.table(part))
    return pa.concat_tables(parts).to_pandas()


def reading_summary(sheet: Sheet) -> str:
    record = sheet.described()
    facts = [f"{counted(record['rows'], 'row')} of {counted(sheet.raw.shape[1], 'column')}"]
    if "separator" in record:
        facts += [record["encoding"], f"separator {record['separator']}"]
    if "sheet" in record:
        facts.append(f"sheet '{record['sheet']}'")
    if (header := record.get("header")) is not None:
        facts.append(f"header on line {header}" if header else "no header")
    if record.get("decimal") == ",":
        facts.append("decimal comma")
    if "day_first" in record:
        facts.append(f"{'day' if record['day_first'] else 'month'} first in dates")
    if dates := [name for name, column in sheet.raw.items() if kind_of(column) == "date"]:
        facts.append(f"dates in {listed(dates, 3)}")
    if sheet.decorated:
        examples = (f"{name} ({text})" for name, text in sheet.decorated.items())
        facts.append(f"numbers in {listed(examples, 3)}")
    return f"{sheet.grid.name}: {', '.join(facts)}"
