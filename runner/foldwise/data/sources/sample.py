"""`dataset.sample`: drawing rows while a file is read, so that only the sample is ever held.

Each row gets a priority by hashing its position, or its group. The sample is the rows with the
lowest priorities, so it is the same on every run, whatever the size of the batches.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from foldwise.core.columns import resolve
from foldwise.core.lazy import np, pa, pd
from foldwise.data.dataset import Dataset
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.joins.keys import KeySpelling
from foldwise.data.sources.batches import with_last
from foldwise.data.values.text import RawColumn, TextColumn


def draw_sample(batches: Iterable[RawTable], dataset: Dataset) -> RawTable:
    """Keep up to `dataset.sample` rows in their order, and any footer. A group is never cut, so
    one that is larger than that is kept whole."""
    size, read, highest = dataset.sample or 0, 0, np.iinfo(np.uint64).max
    kept: list[RawTable] = []
    priorities = np.empty(0, np.uint64)
    for batch, is_last in with_last(batches):
        body = max(len(batch.lines) - (dataset.footer or 0) * is_last, 0)
        own = _priorities(batch, read, dataset)[:body]
        rows = np.flatnonzero(own <= highest)
        kept = [_concatenated([*kept, batch.take(rows)])]
        priorities, read = np.append(priorities, own[rows]), read + len(batch.lines)
        if len(priorities) > size:
            first_out, lowest = np.partition(priorities, size)[size], priorities.min()
            highest = int(first_out) - int(first_out > lowest)
            rows = np.flatnonzero(priorities <= highest)
            kept, priorities = [kept[0].take(rows)], priorities[rows]
        if is_last:
            kept.append(batch.take(np.arange(body, len(batch.lines))))
    table = _concatenated(kept)
    return replace(table, how=table.how | {"rows": read, "sample": len(priorities)})


def _priorities(batch: RawTable, above: int, dataset: Dataset) -> np.ndarray:
    """A row with no group is a group of its own. `above` is the number of rows before the batch."""
    by_position = pd.util.hash_array(np.arange(len(batch.lines)) + above + 1)
    names = dataset.group_columns or filter(None, [dataset.user])
    by_group, has_group = np.zeros_like(by_position), np.zeros(len(by_position), bool)
    for name in resolve(names, batch.columns, "dataset.sample draws whole groups of the file"):
        keys = KeySpelling("number", dataset.missing, "").read(batch.columns[name], batch.name)
        texts = keys.values.fill_null("").to_numpy(zero_copy_only=False)
        hashes = pd.util.hash_array(texts, categorize=False)[keys.codes]
        by_group = pd.util.hash_array(by_group ^ hashes)
        has_group |= (texts != "")[keys.codes]
    return np.asarray(np.where(has_group, by_group, by_position))


def _concatenated(tables: Sequence[RawTable]) -> RawTable:
    first, starts = tables[0], np.cumsum([0, *(len(table.lines) for table in tables)]).tolist()
    ragged = zip(starts, (table.ragged for table in tables), strict=False)
    return replace(
        first,
        columns={name: _column([t.columns[name] for t in tables]) for name in first.columns},
        lines=np.concatenate([table.lines for table in tables]),
        ragged={start + at: cells for start, own in ragged for at, cells in own.items()},
    )


def _column(parts: list[RawColumn]) -> RawColumn:
    """Join the parts of a column. If some are text, all become text."""
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    chunks: list[pa.Array] = []
    for part in parts:
        if isinstance(part, np.ndarray):
            cells = TextColumn.of(part)
            part = cells.values.take(cells.codes)
        chunks += part.chunks if isinstance(part, pa.ChunkedArray) else [part]
    return pa.concat_arrays([pa.array([], pa.large_string()), *chunks])
