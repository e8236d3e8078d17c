"""The tables and the summary line that report what reading and cleaning did."""

from __future__ import annotations

from collections.abc import Sequence

from foldwise.core.arrays import Integers
from foldwise.core.lazy import np, pa
from foldwise.core.results import State, Table
from foldwise.core.wording import counted, listed
from foldwise.data.loading.parsed_file import ParsedFile
from foldwise.data.values.kinds import column_kind, column_kinds
from foldwise.data.values.text import as_text
from foldwise.data.values.units import scale_of

_QUOTED_ROWS = 100
"""For each step, how many dropped rows have their text stored."""
_NOTATIONS = {
    "h:mm": "in seconds",
    "m:ss": "in seconds",
    "h:mm or m:ss": "in minutes (or seconds if m:ss)",
    "brackets": "without its brackets",
}


def ledger_table(files: Sequence[ParsedFile]) -> Table:
    """Build cleaning.csv, with one row per step. Its counts include the test file, if there is
    one."""
    steps: dict[tuple[int, str], list[int]] = {}
    for file in files:
        for entry in file.ledger.entries:
            counts = steps.setdefault((entry.order, entry.rule), [0, 0])
            counts[0] += len(entry.dropped)
            counts[1] += entry.cells_changed
    order = sorted(steps, key=lambda step: step[0])
    dropped, changed = np.array([steps[step] for step in order]).T
    after = sum(len(file.table.lines) for file in files) - np.cumsum(dropped)
    return {
        "step": np.arange(len(order)),
        "rule": [rule for _, rule in order],
        "rows_before": after + dropped,
        "rows_after": after,
        "cells_changed": changed,
    }


def dropped_table(files: Sequence[ParsedFile]) -> Table:
    """Build dropped.csv: every dropped row, with the text of the first few from each step."""
    parts = []
    for file in files:
        for entry in file.ledger.entries:
            count, quoted = len(entry.dropped), entry.dropped[:_QUOTED_ROWS]
            part = {
                "row": entry.dropped.astype(np.int64) + 1,
                "rule": pa.repeat(entry.rule, count),
                "line": file.table.lines[entry.dropped].astype(np.int64),
                "text": _padded(file.row_texts(quoted) if count else [], count),
                "cause": _padded(_causes(file, entry.inputs, quoted) if count else [], count),
            }
            if len(files) > 1:
                part["file"] = pa.repeat(file.table.name, count)
            parts.append(pa.table(part))
    return pa.concat_tables(parts).to_pandas()


def _padded(texts: list[str], count: int) -> pa.Array:
    return pa.concat_arrays([pa.array(texts, "string"), pa.nulls(count - len(texts), "string")])


def _causes(file: ParsedFile, columns: frozenset[str], positions: Integers) -> list[str]:
    """Describe the cells that a rule read in each row that it dropped, listing gaps first."""
    if not (names := [name for name in file.raw.columns if name in columns]):
        return []
    causes = []
    for cells in file.raw.loc[positions, names].itertuples(index=False, name=None):
        pairs = sorted(zip(names, map(as_text, cells), strict=True), key=lambda pair: bool(pair[1]))
        causes.append(listed((f"{name} = {text[:60] or '(gap)'}" for name, text in pairs), 4))
    return causes


def reading_summary(file: ParsedFile) -> str:
    """Summarise how a file was read, in one line."""
    record = file.manifest_entry()
    facts = [f"{counted(record['rows'], 'row')} of {counted(file.raw.shape[1], 'column')}"]
    if "separator" in record:
        facts += [record["encoding"], f"separator {record['separator']}"]
    if "sample" in record:
        facts.append(f"a sample of {record['sample']:,}")
    if "cutoffs" in record:
        facts.append(f"each at {counted(record['cutoffs'], 'cutoff')}")
    if "sheet" in record:
        facts.append(f"sheet '{record['sheet']}'")
    if (header := record.get("header")) is not None:
        facts.append(f"header on line {header}" if header else "no header")
    if record.get("decimal") == ",":
        facts.append("decimal comma")
    if "day_first" in record:
        facts.append(f"{'day' if record['day_first'] else 'month'} first in dates")
    if dates := [name for name, kind in column_kinds(file.raw).items() if kind == "date"]:
        facts.append(f"dates in {listed(dates, 3)}")
    if "table" in record:
        facts.insert(1, f"table '{record['table']}'")
    frame, styles = file.ledger.frame, file.ledger.context.conventions.styles
    read = [name for name in styles if name in frame and column_kind(frame[name]) != "text"]
    facts += [f"{name} {reading}" for name in read if (reading := _describe_style(styles[name]))][
        :5
    ]
    if file.decorated:
        examples = (f"{name} ({text})" for name, text in file.decorated.items())
        facts.append(f"numbers in {listed(examples, 3)}")
    return f"{file.table.name}: {', '.join(facts)}"


def _describe_style(style: State) -> str | None:
    """Describe how a column was converted, such as `in seconds`, or return None if it is
    obvious."""
    if style.get("units"):
        base = style["units"][0]
        return None if any(map(scale_of, style["units"])) else f"in {base}"
    if style.get("last_year"):
        return f"up to the year {style['last_year']}"
    return _NOTATIONS.get(style.get("notation", ""))
