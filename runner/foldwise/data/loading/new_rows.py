"""Rows to predict: read and cleaned as the training rows were, with none dropped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from foldwise.config.limits import Limits
from foldwise.core.arrays import Flags
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pa, pc, pd
from foldwise.core.messages import Note
from foldwise.core.results import State
from foldwise.core.wording import listed, nearest
from foldwise.data.cleaning.base import BadCells, Cleaning
from foldwise.data.cleaning.ledger import Ledger
from foldwise.data.cleaning.rules.parsing import ParseNumber
from foldwise.data.dataset import Dataset
from foldwise.data.formats.frames import FRAME, as_frame, read_frame
from foldwise.data.formats.raw_table import RawTable, ReadRequest
from foldwise.data.joins.joining import file_columns, join_new_rows, with_default_cutoff
from foldwise.data.loading.after_rules import fill_ticks, refuse_missing_codes
from foldwise.data.loading.encodings import encoding_notes
from foldwise.data.loading.evidence import Evidence, Settled, refuse_unreadable
from foldwise.data.loading.labelled import with_trained_codebooks
from foldwise.data.loading.new_layout import (
    lacking_from,
    unique_names,
    with_training_names,
)
from foldwise.data.loading.new_values import parse_like_training
from foldwise.data.loading.parsed_file import RAGGED, ParsedFile
from foldwise.data.loading.target_labels import resolve_labels
from foldwise.data.loading.totals import closing_total
from foldwise.data.queries.new_rows import query_state, read_new_path
from foldwise.data.values.kinds import column_kind, column_kinds, number_columns
from foldwise.data.values.numbers import currency_of
from foldwise.data.values.text import as_labels

_LAYOUT = (
    "member",
    "sheet",
    "separator",
    "skip",
    "header",
    "columns",
    "subheader",
    "table",
    "query",
)


class NewRows(NamedTuple):
    """Rows to predict. `original` and `frame` both have one row per input row, in order."""

    original: pd.DataFrame
    """The input's columns as they were written."""
    frame: pd.DataFrame
    """The cleaned columns."""
    notes: list[Note]
    unread: list[int]
    """The positions of rows whose fields could not be matched to the columns."""
    evidence: Evidence


def reading_state(
    file: ParsedFile, dataset: Dataset, cleaning: Cleaning, learnt: Sequence[State]
) -> State:
    """Record what `load_new` needs in order to read new rows as the training file was read."""
    ledger, parsed = file.ledger, sorted(present(cleaning.text_columns(()), file.raw.columns))
    # A query in another dialect cannot be run on a SQLite file of new rows.
    own_query = {"query": None} if file.table.how["format"] == "query" else {}
    replaced = file.table.headings if dataset.columns else ()
    return {
        "layout": {key: getattr(dataset, key) for key in _LAYOUT} | own_query,
        "headings": dict(zip(file.raw, replaced, strict=False)),
        "encoding": dataset.encoding,
        "missing": list(dataset.missing),
        "not_missing": list(dataset.not_missing),
        "styles": ledger.context.conventions.styles,
        "separator": file.table.how.get("separator"),
        "conventions": sorted(ledger.context.conventions.adopted),
        "target": dataset.target,
        "labels": dataset.labels,
        "kinds": column_kinds(file.raw.drop(columns=list(file.joins.get("kinds", ())))),
        "parsed": parsed,
        "currencies": _currencies(file, parsed, cleaning),
        "origins": {name: sorted(made) for name, made in ledger.origins.items()},
        "learnt": list(learnt),
        "codebooks": {name: asdict(book) for name, book in file.table.codebooks.items()},
        **({"joins": file.joins} if file.joins else {}),
        **query_state(file.table, dataset),
    }


def _currencies(file: ParsedFile, parsed: list[str], cleaning: Cleaning) -> dict[str, list[str]]:
    """List each numeric column's known currencies: those in the file, and those in its rule's
    `units`."""
    texts = {name: [example] for name, example in file.decorated.items()}
    for name in (name for name in parsed if column_kind(file.raw[name]) == "text"):
        # Filter out bare numbers and dates in Arrow, since there may be millions of them.
        cells = pa.array(file.raw[name])
        texts[name] = (
            cells.filter(pc.match_substring_regex(cells, r"[^\d .,:/+-]")).unique().to_pylist()
        )
    for rule in cleaning.rules:
        if isinstance(rule, ParseNumber) and rule.units:
            for name in present(rule.columns, file.ledger.origins):
                for source in file.ledger.origins[name] & texts.keys():
                    texts[source] += [f"1 {unit}" for unit in rule.units]
    found = {name: set(map(currency_of, own)) - {""} for name, own in texts.items()}
    return {name: sorted(own) for name, own in found.items() if own}


def load_new(
    source: Path | pd.DataFrame,
    cleaning: Cleaning,
    state: State,
    needed: Sequence[str],
    limits: Limits,
    stated: State | None = None,
) -> NewRows:
    """Read and clean rows to predict. No row is dropped; a problem becomes a note on its row.

    Args:
        source: A file or a table in memory.
        cleaning: The run's rules.
        state: What `reading_state` recorded of the training file.
        needed: The cleaned columns that the model reads.
        limits: The limits on the file's size and the rules' expressions.
        stated: The `dataset` keys that the user gave for this file.
    """
    return NewRowReader(cleaning, state, needed, limits, stated or {}).load(source)


@dataclass(frozen=True)
class NewRowReader:
    """The steps of `load_new`, which has the same arguments. They can take a batch at a time."""

    cleaning: Cleaning
    state: State
    needed: Sequence[str]
    limits: Limits
    stated: State

    def __post_init__(self) -> None:
        self.cleaning.admit(self.limits)

    @cached_property
    def sources(self) -> set[str]:
        """The columns, joined ones among them, that the needed ones are computed from."""
        return {raw for name in self.needed for raw in self.state["origins"][name]}

    @cached_property
    def raw_needed(self) -> set[str]:
        """The columns that the file itself must have."""
        return file_columns(self.sources, self.state)

    @cached_property
    def dataset(self) -> Dataset:
        dataset = Dataset(**self.stated)
        return replace(
            dataset,
            missing=(*self.state["missing"], *dataset.missing),
            not_missing=(*self.state["not_missing"], *dataset.not_missing),
        )

    def load(self, source: Path | pd.DataFrame) -> NewRows:
        rows = self.clean(*self.read(source))
        refuse_unreadable([rows.evidence])
        return rows

    def read(self, source: Path | pd.DataFrame) -> tuple[RawTable, pd.DataFrame | None]:
        """Read all the rows. If they were in memory already, also return them as they came."""
        state, needed = self.state, self.raw_needed
        if isinstance(source, Path):
            return read_new_path(source, state, needed, self.limits, self.stated), None
        source = as_frame(source)
        request = ReadRequest(
            self.dataset, self.limits, unique=unique_names(needed, state["kinds"])
        )
        return with_training_names(read_frame(source, FRAME, request), state, needed), source

    def clean(
        self,
        table: RawTable,
        original: pd.DataFrame | None = None,
        settled: Settled | None = None,
        is_last: bool = True,
    ) -> NewRows:
        """Clean what `read` gave. For one batch of a file, `settled` is what the others show."""
        state, needed, raw_needed, limits = self.state, self.needed, self.raw_needed, self.limits
        if original is None:
            labelled = with_trained_codebooks(table, state) if table.value_labels else table
            original = _as_written(labelled)
        table, cutoff = with_default_cutoff(table, state, limits)
        original = original.assign(**cutoff) if cutoff else original
        self._require_columns(table)
        proven = settled.proven if settled else ()
        frame, context = parse_like_training(table, state, self.dataset, proven)
        total = closing_total(table, frame) if is_last else None
        # Hide an unneeded empty column, such as an unfilled target, so that no rule acts on it.
        empty = [name for name in frame if name not in raw_needed and not frame[name].count()]
        ledger = Ledger(frame.drop(columns=empty) if empty else frame, context)
        join_new_rows(ledger, table, state, self.sources, self.cleaning, limits)
        ledger.clean(self.cleaning, state["learnt"])
        resolve_labels(ledger, state["target"], state["class_labels"])
        fill_ticks(ledger, state["ticks"])
        used = context.conventions
        evidence = Evidence(len(frame), used.proven, used.assumed | used.unproven)
        batch = (evidence, settled.codes) if settled else (None, None)
        refuse_missing_codes(ledger, state, needed, *batch)

        frame, sources = ledger.frame, raw_needed | self.sources
        bad_cells = [bad for origins, bad in ledger.bad_cells if origins & sources]
        evidence.unreadable = [((*b.columns, b.problem), len(b.rows), b.error) for b in bad_cells]
        infinite = {
            name: rows
            for name, values in number_columns(frame).items()
            if (rows := np.isinf(values)).any()
        }
        notes = [
            *_cleaning_notes(ledger, bad_cells, {n: infinite[n] for n in needed if n in infinite}),
            *encoding_notes(table),
        ]
        if total is not None:
            notes.append(Note("total_row", np.array([total]), "this row looks like a total"))
        # A ragged row is all gaps, so remove its other notes and give only the cause.
        ragged = np.array(list(table.ragged), int)
        for note in notes if table.ragged else ():
            note.rows = np.setdiff1d(note.rows, ragged, assume_unique=True)
        notes.append(Note("ragged_row", ragged, f"{RAGGED}, so it is not predicted"))
        for name, rows in infinite.items():
            frame[name] = frame[name].mask(rows)
        for name in (name for name in state["labels"] if name in frame):
            frame[name] = as_labels(frame[name]).astype("str")
        index = pd.RangeIndex(1, len(frame) + 1, name="row")
        return NewRows(original, frame.set_axis(index), notes, list(table.ragged), evidence)

    def _require_columns(self, table: RawTable) -> None:
        if lacking := lacking_from(table, self.raw_needed):
            others = set(table.columns) - present(self.state["kinds"], table.columns)
            near = nearest(lacking[0], others)
            fix = f"Did you mean '{near}'?" if near else "Add it, with empty cells if unknown."
            names = listed(map(repr, lacking))
            raise InputError(f"{table.name} has no column {names}, which the model needs. {fix}")


def _cleaning_notes(
    ledger: Ledger, bad_cells: list[BadCells], infinite: dict[str, Flags]
) -> Iterator[Note]:
    """Yield notes for unreadable cells, infinite values, and rows that a rule would have
    dropped."""
    for bad in bad_cells:
        template = "{columns} {problem}, so it is taken as a gap"
        yield Note("unreadable_value", bad.rows, template, columns=bad.columns, problem=bad.problem)
    for name, rows in infinite.items():
        template = "{column} is infinite, so it is taken as a gap"
        yield Note("infinite_value", rows, template, column=name)
    yield from ledger.notes
    for entry in ledger.entries:
        template = "cleaning would drop this row ({rule})"
        yield Note("cleaning_would_drop", entry.dropped, template, rule=entry.rule)


def _as_written(table: RawTable) -> pd.DataFrame:
    """Rebuild the input's columns as they were written, for the table of predictions."""
    columns = {
        name: column if isinstance(column, np.ndarray) else pd.array(column, dtype="str")
        for name, column in table.columns.items()
    }
    frame = pd.DataFrame(columns, copy=False)
    if table.ragged:
        width = frame.shape[1]
        rows = [[*fields, *[None] * width][:width] for fields in table.ragged.values()]
        frame.iloc[list(table.ragged)] = pd.DataFrame(rows, dtype="str")
    return frame
