"""Predicting for any number of rows, a batch at a time, on threads or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from foldwise.config.building import build, key_types
from foldwise.config.overrides import as_document, parse_override, parse_pairs
from foldwise.config.settings import Count, Settings
from foldwise.core.arrays import Arrays
from foldwise.core.context import Cluster
from foldwise.core.lazy import pa, pd
from foldwise.core.machine import available_cores
from foldwise.core.messages import Note
from foldwise.core.own_code import blaming_own_code, trusting
from foldwise.core.parallel import in_threads, single_threaded_blas, with_progress
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.loading.evidence import Evidence, Settled, refuse_unreadable
from foldwise.data.loading.new_batches import new_batches
from foldwise.data.loading.new_rows import NewRowReader, NewRows
from foldwise.data.sources.batches import with_last
from foldwise.execution.launchers.base import Launcher
from foldwise.execution.serving.predict import Predictor, check_level

BATCH_BYTES = 1 << 22
"""The size of a batch as it is read. While it is scored it takes about ten times that."""
_LARGER_WITH_JOINS = 8
"""A joined file is read once for each batch, so those batches are larger, and go one at a time."""
_MOST_THREADS = 4
"""Each thread holds a batch and has two more waiting, so this bounds the memory."""

T = TypeVar("T")
R = TypeVar("R")


class _Placement(Settings):
    """Where the batches are scored."""

    launcher: Launcher
    jobs: Count | None = None


class _Batch(NamedTuple):
    table: RawTable
    original: pd.DataFrame | None
    start: int
    """How many rows came before it."""
    is_last: bool
    settled: Settled


class Scored(NamedTuple):
    """A batch with its predictions. `new.frame` is indexed by the row's number in the file."""

    new: NewRows
    table: pd.DataFrame
    """As `predict` gives it."""
    columns: Arrays
    """The prediction's columns, with classes as codes."""
    notes: list[Note]


class _ReadAgainError(Exception):
    """The whole file has shown that some batch was misread."""


@dataclass(frozen=True)
class Scoring:
    """A predictor with the settings for one file. It can be pickled, to travel to a worker."""

    predictor: Predictor
    reader: NewRowReader
    level: float
    placement: _Placement
    keeps_types: bool
    """Whether the columns of a Parquet file keep their own types, for another such file."""

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        arguments: Sequence[str],
        level: float = 0.95,
        keeps_types: bool = False,
    ) -> Scoring:
        """`arguments` are those of `Predictor.predict`, with any `jobs` and `launcher`."""
        check_level(level)
        keys = key_types(_Placement)
        own = [word for word in arguments if parse_override(word).key.split(".")[0] in keys]
        with predictor.own_code():
            document = as_document([("launcher", "local"), *parse_pairs(own)], ["launcher"])
            set_up = predictor.set_up([word for word in arguments if word not in own])
            return cls(*set_up, level, build(_Placement, document), keeps_types)

    def over(
        self,
        source: Path | pd.DataFrame,
        extract: Callable[[Scored], T],
        gather: Callable[[Iterator[T]], R],
    ) -> R:
        """Score `source`, and return what `gather` makes of it.

        Args:
            source: A file, a folder of parts, or a table in memory.
            extract: Takes what is wanted from each batch, on the thread or worker that scored it.
            gather: Takes those extracts in order. The iterator may end in an exception, and then
                `gather` may be called again, so it must leave nothing behind.
        """
        settled, cores = Settled(), self.placement.jobs or available_cores()

        def extracts(cluster: Cluster | None) -> Iterator[T]:
            nonlocal settled
            batches, shared, evidence = self._batches(source, settled), (self, extract), []
            threads = 1 if self.reader.state.get("joins") else min(cores, _MOST_THREADS)
            results = (
                cluster.map(_score, shared, batches)
                if cluster
                else in_threads(partial(_score, shared), batches, threads)
            )
            for extracted, own in with_progress(results, "batch", None):
                evidence.append(own)
                yield extracted
            ranges, real = self.reader.state["ranges"], self.reader.dataset.not_missing
            if revised := settled.revised(evidence, ranges, real):
                settled = revised
                raise _ReadAgainError
            refuse_unreadable(evidence)

        with ExitStack() as stack:
            stack.enter_context(self.predictor.own_code())
            stack.enter_context(single_threaded_blas())
            workers = stack.enter_context(self.placement.launcher.start(cores))
            while True:
                try:
                    return gather(extracts(workers.cluster))
                except _ReadAgainError:
                    continue

    def _batches(self, source: Path | pd.DataFrame, settled: Settled) -> Iterator[_Batch]:
        reader, start = self.reader, 0
        if not isinstance(source, Path) or not self._treats_rows_alone:
            yield _Batch(*reader.read(source), 0, True, settled)
            return
        size = BATCH_BYTES * (_LARGER_WITH_JOINS if reader.state.get("joins") else 1)
        state, needed = reader.state, reader.raw_needed
        # With many classes, the predictions take more room than the rows that they are made from.
        size //= max(len(self.predictor.target.columns) // len(state["kinds"]), 1)
        tables = new_batches(source, state, needed, reader.limits, reader.stated, size)
        for table, is_last in with_last(tables):
            yield _Batch(table, None, start, is_last, settled)
            start += len(table.lines)

    @property
    def _treats_rows_alone(self) -> bool:
        """A forecast, and a rule that reads other rows, need the whole table."""
        rules = zip(self.reader.cleaning.rules, self.reader.state["learnt"], strict=True)
        reads_others = any(rule.reads_other_rows(learnt) for rule, learnt in rules)
        return not reads_others and self.predictor.run.manifest["task"] != "forecast"


def _score(shared: tuple[Scoring, Callable[[Scored], T]], batch: _Batch) -> tuple[T, Evidence]:
    scoring, extract = shared
    with trusting(scoring.predictor.trust), blaming_own_code():
        new = scoring.reader.clean(batch.table, batch.original, batch.settled, batch.is_last)
        original = _with_types(new.original, batch.table, scoring.keeps_types)
        numbers = pd.RangeIndex(batch.start + 1, batch.start + 1 + len(new.frame), name="row")
        new = new._replace(original=original, frame=new.frame.set_axis(numbers))
        scored = Scored(new, *scoring.predictor.predict_rows(new, scoring.level))
        return extract(scored), new.evidence


def _with_types(original: pd.DataFrame, table: RawTable, keeps_all: bool) -> pd.DataFrame:
    """Give back Parquet's own types. Days and exact decimals are always passed on as they were."""
    typed = {
        name: pd.arrays.ArrowExtensionArray(column)
        for name, column in table.typed.items()
        if keeps_all or pa.types.is_date(column.type) or pa.types.is_decimal(column.type)
    }
    return pd.DataFrame(dict(original.items()) | typed, copy=False) if typed else original
