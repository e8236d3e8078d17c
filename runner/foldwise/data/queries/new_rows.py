"""Queries for rows to predict. The one that gave the training rows is never run again unasked."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection
from pathlib import Path

from foldwise.config.building import build, dump
from foldwise.config.limits import Limits
from foldwise.core.decoding import decoded
from foldwise.core.errors import InputError
from foldwise.core.results import State
from foldwise.data.dataset import Dataset
from foldwise.data.formats.raw_table import RawTable, ReadRequest
from foldwise.data.loading.new_layout import read_new_file
from foldwise.data.sources.files import File, locate, reporting_read_errors
from foldwise.data.sources.obtain import obtain
from foldwise.data.sources.reading import read_file

log = logging.getLogger(__name__)

_STORED_KEYS = ("tables", "member", "missing", "not_missing", "text")


def query_state(table: RawTable, dataset: Dataset) -> State:
    """Record where the training rows were selected from, if that was a database or tables."""
    if table.how["format"] not in ("query", "sqlite"):
        return {}
    source = {key: dump(getattr(dataset, key)) for key in _STORED_KEYS}
    source["path"] = None if dataset.tables else table.how["path"]
    return {"query": {"dataset": source}}


def read_new_path(
    path: Path,
    state: State,
    needed: Collection[str],
    limits: Limits,
    stated: State,
    read_rows: Callable[[File, ReadRequest], RawTable] = read_file,
) -> RawTable:
    """Read a file of new rows. A `.sql` file is run over the run's own database or tables."""
    trained = state.get("query")
    if path.suffix.lower() == ".sql":
        if not trained:
            raise InputError(f"This run read no database, so there is nothing to run {path} on.")
        with reporting_read_errors(path):
            source = trained["dataset"] | {"query": decoded(path.read_bytes())}
        return obtain(ReadRequest(build(Dataset, source, "dataset"), limits), Path())

    def read(request: ReadRequest) -> RawTable:
        return read_rows(locate(path, "FILE", request.dataset), request)

    table = read_new_file(read, state, needed, limits, stated)
    if table.how["format"] == "sqlite" and "table" not in table.how and "query" not in stated:
        if trained and Path(trained["dataset"]["path"] or "").resolve() == path.resolve():
            raise InputError(
                f"On {table.name}, the run's own query would select the training rows again. To "
                "say which rows to predict, give a .sql file in its place, or add dataset.query or "
                "dataset.table."
            )
        log.warning("These are the rows that the run's own dataset.query selects in %s.", path.name)
    return table
