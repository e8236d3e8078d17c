"""`predict` from a file to a file, with a summary of what was seen on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.results import State
from foldwise.data.loading.new_batches import text_parts
from foldwise.execution.monitoring.drift import compare
from foldwise.execution.monitoring.reference import Reference, RowRoles
from foldwise.execution.serving.batches import Scored, Scoring
from foldwise.execution.serving.outcomes import scores_of
from foldwise.execution.serving.predict import Predictor
from foldwise.execution.serving.tally import Facts, Observer, Tally
from foldwise.store.outputs import PARQUET_SUFFIXES, Piece, TableOutput

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class ScoringSummary:
    """What `predict` saw in the rows that it scored."""

    rows: int
    """How many rows were scored."""
    written: int
    """How many were written."""
    noted: int
    """How many have a note."""
    notes: dict[str, int]
    """How many have a note of each kind."""
    known: int
    """How many came with their outcome."""
    scores: State
    """The two main metrics and any `coverage`, over `rows` of those. Empty if there are none."""
    in_sample: int
    """How many rows at the start of the file are the training data."""
    drifted: dict[str, str]
    """How each column that has drifted has changed, `predicted` among them."""


def predict_file(
    predictor: Predictor,
    source: Path | pd.DataFrame,
    path: Path | None,
    arguments: Sequence[str] = (),
    level: float = 0.95,
    top: int | None = None,
) -> ScoringSummary:
    """Write each row's prediction, or those of the `top` rows, to `path` or else print them."""
    output = _output(path, source)
    scoring = Scoring.of(predictor, arguments, level, output.is_parquet)
    reference = Reference.stored_in(predictor.run)
    observer = Observer(scoring.predictor, reference.roles if reference else RowRoles())
    if top is None:
        tally, _ = observed(scoring, source, observer, partial(_piece, output), output.write)
        written = tally.rows
    else:
        from foldwise.execution.serving.call_list import CallList

        calls = CallList(scoring.predictor, top)
        tally, table = observed(scoring, source, observer, calls.candidates, calls.of)
        output.write([output.piece(table, is_first=True)])
        written = len(table)
    target, scores = scoring.predictor.target, {}
    if tally.outcomes.total:
        main, *others = target.metrics
        metrics = [main, *(metric for metric in others if metric.is_headline)][:2]
        with predictor.own_code():
            scores = scores_of(target, tally.outcomes.rows, metrics)
    lines = (
        compare(reference, target, tally.inputs.rows, tally.predictions.rows) if reference else []
    )
    return ScoringSummary(
        rows=tally.rows,
        written=written,
        noted=tally.noted,
        notes=dict(tally.kinds),
        known=tally.outcomes.total,
        scores=scores,
        in_sample=predictor.trained_rows(source, scoring.reader, tally.rows, tally.places),
        drifted={line.label: line.change for line in lines if line.drifted},
    )


def observed(
    scoring: Scoring,
    source: Path | pd.DataFrame,
    observer: Observer,
    extract: Callable[[Scored], T],
    gather: Callable[[Iterator[T]], R],
) -> tuple[Tally, R]:
    """`scoring.over`, with a tally of the batches beside its result."""

    def tallied(pairs: Iterator[tuple[Facts, T]]) -> tuple[Tally, R]:
        tally = Tally.empty(scoring.predictor)

        def extracts() -> Iterator[T]:
            for facts, extracted in pairs:
                tally.add(facts)
                yield extracted

        return tally, gather(extracts())

    return scoring.over(source, partial(_both, observer, extract), tallied)


def _both(observer: Observer, extract: Callable[[Scored], T], batch: Scored) -> tuple[Facts, T]:
    return observer(batch), extract(batch)


def _piece(output: TableOutput, batch: Scored) -> Piece:
    return output.piece(batch.table, is_first=batch.new.frame.index[0] == 1)


def _output(path: Path | None, source: Path | pd.DataFrame) -> TableOutput:
    """The suffix decides. With none, a folder of parts gives a folder of the same format."""
    if path and not path.suffix and isinstance(source, Path) and source.is_dir():
        if path.exists() and not (path.is_dir() and not any(path.iterdir())):
            raise InputError(f"-o {path} is not empty. Name a new or empty folder.")
        return TableOutput(path, is_parquet=not text_parts(source), is_folder=True)
    return TableOutput(path, is_parquet=bool(path and path.suffix.lower() in PARQUET_SUFFIXES))
