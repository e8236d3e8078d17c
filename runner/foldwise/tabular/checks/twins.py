"""Detect test rows that duplicate a training row, or share an id with one."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from itertools import islice

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.columns import is_named_like_id
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.data.cleaned import Cleaned
from foldwise.data.identifiers import are_entities, is_identifier
from foldwise.data.values.kinds import column_kinds
from foldwise.metrics.base import Metric
from foldwise.tabular.features.columns import Inputs, Levels
from foldwise.task import Evaluation

_LEAST_SHARE = 0.01
"""The smallest share of such test rows that is reported."""


@dataclass(frozen=True)
class DuplicateGroups:
    """Groups of rows that are equal, or that share the value of an id column."""

    column: str | None
    """The column that names an entity, or None for rows that are wholly equal."""
    groups: Integers
    """The group number of each row, or -1 for a row in no group."""


def duplicate_groups(
    data: Cleaned, actual: Floats, inputs: Inputs, reserved: Collection[str]
) -> list[DuplicateGroups]:
    """Find the id columns whose rows have similar `actual` values, and any duplicate rows."""
    frame, dataset = data.frame, data.dataset
    found, compared = [], [str(dataset.target)]
    for name, kind in column_kinds(frame).items():
        if name in (dataset.target, dataset.weight, *reserved):
            continue
        names_rows = name == dataset.id or is_named_like_id(name)
        column = inputs.get(name)
        has_few_levels = isinstance(column, Levels) and 2 * len(column.labels) <= len(frame)
        if not names_rows and not has_few_levels and kind == "text":
            names_rows = is_identifier(frame[name])
        groups = pd.factorize(frame[name])[0] if names_rows else None
        if groups is not None and are_entities(groups, actual):
            found.append(DuplicateGroups(name, groups))
        # A fresh id on each copy of a row does not make the copies differ.
        if groups is None or groups.max() + 1 < len(groups):
            compared.append(name)
    copies = _copies(frame, compared)
    return found if copies is None else [*found, DuplicateGroups(None, copies)]


def twins(
    duplicate_sets: list[DuplicateGroups],
    evaluation: Evaluation,
    actual: Floats,
    metric: Metric,
    has_test_file: bool,
) -> list[Finding]:
    """A finding if many test rows have a member of their group in their training set."""
    if not duplicate_sets or not evaluation.folds:
        return []
    flags = [_seen_in_training(duplicates.groups, evaluation) for duplicates in duplicate_sets]
    duplicates, twinned = max(
        zip(duplicate_sets, flags, strict=True), key=lambda pair: pair[1].sum()
    )
    if twinned.mean() < _LEAST_SHARE:
        return []
    count, total = (len(np.unique(rows)) for rows in (evaluation.rows[twinned], evaluation.rows))
    if duplicates.column is None:
        what, fix = "are copies of training rows", "Add the cleaning rule drop_duplicates"
    else:
        what = "share their '{column}' with a training row"
        fix = "To score new ones, set split=group split.column={column}"
    if has_test_file:
        fix = "Remove them from one of the two files"
    scores, without = {}, ""
    if not twinned.all():
        without = " Without them {metric} is {rest}, not {whole}."
        scores = {
            name: evaluation.score(metric, actual, kept)
            for name, kept in (("rest", ~twinned), ("whole", np.ones_like(twinned)))
        }
    template = "{count} of {total} test rows " + f"{what}.{without} {fix}."
    fields = {"count": count, "total": total, "column": duplicates.column, "metric": metric.label}
    return [AggregateFinding("twins", template, **fields, **scores)]


def _copies(frame: pd.DataFrame, columns: list[str]) -> Integers | None:
    """Number the groups of equal rows. None if there are none, or if chance would explain them."""
    # A sort is far quicker than grouping, and a few numbers rule copies out of most data.
    floats = (frame[name].to_numpy() for name in columns if frame[name].dtype.kind == "f")
    numbers = [np.where(np.isnan(values), 0, values) for values in islice(floats, 3)]
    if (
        numbers
        and np.diff(np.sort(reduce(lambda blend, more: blend * np.pi + more, numbers))).all()
    ):
        return None
    rows, groups = np.arange(len(frame)), np.zeros(len(frame), np.int64)
    for name in columns:
        codes, values = pd.factorize(frame[name].array.take(rows), use_na_sentinel=False)
        groups = pd.factorize(groups * len(values) + codes)[0] if len(values) < len(rows) else codes
        repeated = np.bincount(groups)[groups] > 1
        rows, groups = rows[repeated], groups[repeated]
        if not rows.size:
            return None
    shares = (frame[name].value_counts(normalize=True, dropna=False).to_numpy() for name in columns)
    by_chance = len(frame) * np.prod([share @ share for share in shares])
    if len(rows) / len(frame) < 20 * by_chance:
        return None
    copies = np.full(len(frame), -1)
    copies[rows] = groups
    return copies


def _seen_in_training(groups: Integers, evaluation: Evaluation) -> Flags:
    """For each test prediction, whether its fold's training set has a row of the same group."""
    flags, pool, in_pool = [], None, groups
    for fold in evaluation.folds:
        if fold.pool is not pool:  # Most splits have one pool, so it is counted once.
            pool, in_pool = fold.pool, np.bincount(groups[fold.pool] + 1)
        tested, position, times = np.unique(
            groups[fold.test], return_inverse=True, return_counts=True
        )
        flags.append(((in_pool[tested + 1] > times) & (tested >= 0))[position])
    return np.concatenate(flags)
