"""Reading the values of new rows as those of the training file were read."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from itertools import compress

from foldwise.core.arrays import Floats
from foldwise.core.columns import matching
from foldwise.core.lazy import np, pa, pc, pd
from foldwise.core.results import State
from foldwise.data.cleaning.base import ColumnValues, RuleContext
from foldwise.data.cleaning.conversion import convert
from foldwise.data.dataset import Dataset
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.loading.labelled import with_trained_codebooks
from foldwise.data.loading.typed_table import as_codes, file_offsets
from foldwise.data.values.conventions import MARKS, FileConventions
from foldwise.data.values.kinds import column_kind
from foldwise.data.values.missing_codes import mask_missing
from foldwise.data.values.numbers import currency_of, usual_sign
from foldwise.data.values.parsing import parses_as
from foldwise.data.values.text import NUMBER_GAPS, TextColumn, quoted, to_flags, with_gaps


def parse_like_training(
    table: RawTable, state: State, dataset: Dataset, proven: Collection[str] = ()
) -> tuple[pd.DataFrame, RuleContext]:
    """Parse new rows into the training file's columns, with the same names and kinds.

    A cell that cannot be read as its column's kind becomes a gap, and is listed in the returned
    context's `bad_cells`. `proven` are the conventions that other rows of the same file prove.
    """
    table, inherited = with_trained_codebooks(table, state), set(state["conventions"])
    separators = {state["separator"], table.how.get("separator")} - {None}
    if "semicolon" in separators and len(separators) > 1:
        # The two files come from places that write numbers differently.
        inherited -= set(MARKS)
    conventions = FileConventions(
        dataset,
        table.semicolons,
        {*table.proven, *proven},
        inherited,
        styles=state["styles"],
        new_rows=True,
    )
    context = RuleContext(table.name, conventions, table.place, predicting=True)
    offsets = {} if conventions.times_in_utc else file_offsets(table)
    found = matching(state["kinds"], table.columns)
    columns: dict[str, ColumnValues] = {}
    pending, plain = {}, _plain_numbers(table, found, state, conventions)
    for name, kind in state["kinds"].items():
        if len(found[name]) != 1:
            continue
        column = plain.get(name, table.columns[found[name][0]])
        if found[name][0] in offsets:
            context.utc_offsets[name] = offsets[found[name][0]]
        if isinstance(column, np.ndarray) and (
            column_kind(column) == kind or name in state["parsed"]
        ):
            columns[name] = mask_missing(column, dataset.missing)
            continue
        cells = TextColumn.of(column, dataset.missing, name)
        if currencies := state["currencies"].get(name):
            cells = _without_other_currencies(cells, currencies, context)
        columns[name] = cells.labels() if name in state["labels"] else cells.text()
        if kind != "text":
            pending[name] = cells, parses_as(kind, cells, conventions)
            conventions.learn_from(pending[name][1])
    frame = pd.DataFrame(
        columns, pd.RangeIndex(len(next(iter(table.columns.values())))), copy=False
    )
    for name, (cells, parses) in pending.items():
        frame[name] = convert(frame[name], cells, parses, context, "Correct it, or leave it empty.")
        if trained := conventions.styles.get(name, {}).get("codes"):
            frame[name] = _without_other_codes(frame[name], cells, trained, context)
    return frame, context


def _plain_numbers(
    table: RawTable, found: dict[str, list[str]], state: State, conventions: FileConventions
) -> dict[str, Floats]:
    """The fast path: cast the numeric columns directly, or return nothing if any needs full
    parsing."""
    if conventions.inherited & {*MARKS} != {"."} or table.semicolons or "," in conventions.adopted:
        return {}
    numbers = {}
    for name, kind in state["kinds"].items():
        if kind != "number" or len(found[name]) != 1:
            continue
        if conventions.styles.get(name, {}).keys() - {"convention"}:
            return {}
        if not isinstance(column := table.columns[found[name][0]], np.ndarray):
            try:
                numbers[name] = np.asarray(with_gaps(column, NUMBER_GAPS).cast(pa.float64()))
            except pa.ArrowInvalid:
                return {}
    conventions.unproven.update("." if numbers else ())
    return numbers


def _without_other_currencies(
    cells: TextColumn, trained: list[str], context: RuleContext
) -> TextColumn:
    """Replace amounts in a currency that training did not have with gaps, and report them."""
    known, texts = {"", *map(usual_sign, trained)}, cells.values.to_pylist()
    is_other = np.array([currency_of(text) not in known for text in texts])
    if not is_other.any():
        return cells
    rows = np.flatnonzero(is_other[cells.codes])
    what = f"{quoted(texts[cells.codes[rows[0]]])} in column '{cells.name}'"
    why = f"is in another currency than {' or '.join(trained)}"
    fix = "Convert it, or give its worth in the `units` of a parse_number rule and run again."
    context.refuse([cells.name], pd.Index(rows), what, why, fix)
    return replace(cells, values=with_gaps(cells.values, compress(texts, is_other)))


def _without_other_codes(
    column: pd.Series, cells: TextColumn, trained: list[str], context: RuleContext
) -> pd.Series:
    """Replace new codes that equal a training code as numbers, such as 1.10 and 1.1, with gaps."""
    is_new = ~to_flags(pc.is_in(as_codes(cells), pa.array(trained, cells.values.type)))
    clash = (
        is_new[cells.codes] & column.isin(pd.to_numeric(trained, errors="coerce")) & column.notna()
    )
    if clash.any():
        what = f"{quoted(cells.text()[clash.argmax()])} in column '{cells.name}'"
        fix = "If it is a code of its own, list the column in dataset.text and run again."
        context.refuse(
            [cells.name], column.index[clash], what, "is not written as any trained code is", fix
        )
    return column.mask(clash)
