"""A target that is declared from a history: the rows at each cutoff, and what followed them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from foldwise.core.arrays import Flags, Floats
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pa
from foldwise.core.messages import Finding
from foldwise.data.dataset import Dataset
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.joins.coverage import Coverage
from foldwise.data.joins.history import Future, timed_batches
from foldwise.data.joins.joined_file import JoinedFile
from foldwise.data.joins.rows import Rows, time_text
from foldwise.data.joins.settings import Outcome, Window, moment


def at_cutoffs(table: RawTable, dataset: Dataset) -> RawTable:
    """Repeat the rows at each of the outcome's cutoffs, in order of time. A footer stays last."""
    if not (dataset.outcome and dataset.outcome.cutoffs):
        return table
    if present([str(dataset.time)], table.columns):
        raise InputError(
            f"dataset.time: {table.name} already has a column '{dataset.time}', where the cutoffs "
            "would go. Give dataset.time a new name, or remove dataset.outcome.cutoffs."
        )
    cutoffs = sorted(dataset.outcome.cutoffs, key=moment)
    rows = np.arange(len(table.lines))
    body, footer = np.split(rows, [max(len(rows) - (dataset.footer or 0), 0)])
    repeated = table.take(np.append(np.tile(body, len(cutoffs)), footer))
    which = np.append(np.repeat(np.arange(len(cutoffs)), len(body)), footer * 0)
    times = {str(dataset.time): pa.array(cutoffs, pa.large_string()).take(which)}
    how = {"rows": len(rows), **table.how, "cutoffs": len(cutoffs)}
    return replace(repeated, columns={**repeated.columns, **times}, how=how)


def grouped_by_key(dataset: Dataset, columns: Sequence[str]) -> Dataset:
    """The repeats of a row at several cutoffs are one group, unless the dataset names another."""
    if not (dataset.outcome and dataset.outcome.cutoffs) or dataset.group is not None:
        return dataset
    [key] = (join.key for join in dataset.joins if join.prefix == dataset.outcome.history)
    is_kept = len(present(key, columns)) == len(key)
    return replace(dataset, group=key if key[1:] else key[0]) if is_kept else dataset


def latest_cutoff(file: JoinedFile, outcome: Outcome) -> str:
    """The first time that follows the whole history, at which new rows are predicted by default."""
    coverage = None
    for _, times in timed_batches(file, []):
        coverage = coverage or Coverage(times.are_dates, counts_days=True)
        coverage.add(times.values)
    assert coverage is not None
    return coverage.next_day(coverage.end(Window.of(outcome.window).length))


def read_outcome(
    rows: Rows, file: JoinedFile, outcome: Outcome, future: Future
) -> tuple[Floats, dict[str, Flags]]:
    """Return each row's target, and the rows to leave out, by the reason for the ledger."""
    times, length = future.times, Window.of(outcome.window).length
    end = future.coverage.end(length) if outcome.until is None else moment(outcome.until)
    end_text = time_text(end, times.are_dates)
    if outcome.until is None and end < future.coverage.last:
        template = (
            "{file} is taken to end on {end}. Its few later events, up to {last}, follow a long "
            "silence and may be mistyped. If the file is complete until then, set {fix}."
        )
        last = time_text(future.coverage.last, times.are_dates)
        fix = Fix.setting("dataset.outcome.until", last)
        file.findings.append(
            Finding("stray_events", template, file=file.name, end=end_text, last=last, fix=fix)
        )
    left_out = {"outcome not yet known": ~(times.values + length <= end)}
    if left_out["outcome not yet known"].all():
        raise InputError(
            f"dataset.outcome: no row's {outcome.window} are over by {end_text}, where {file.name} "
            "ends. Use earlier cutoffs, or a shorter window."
        )
    # A row that did not exist yet would give its future away, merely by being in the table.
    if outcome.since is not None:
        since = rows.times(outcome.since, "dataset.outcome.since")
        if since.are_dates != times.are_dates:
            raise InputError("dataset.outcome.since must name times like those of dataset.time.")
        left_out[f"not after {outcome.since}"] = ~(since.values < times.values)
    elif outcome.cutoffs:
        left_out[f"no earlier event in {outcome.history}"] = ~future.has_past
    values = {"none": future.total == 0, "any": future.total > 0}.get(outcome.value, future.total)
    return np.where(left_out["outcome not yet known"], np.nan, values), left_out
