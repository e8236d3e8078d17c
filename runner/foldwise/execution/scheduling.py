"""Sharing the cores between the outer folds and the saved model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from foldwise.core.arrays import Arrays
from foldwise.core.context import Context
from foldwise.core.folds import Fold
from foldwise.core.pace import at_allowed_pace
from foldwise.core.parallel import run_concurrently

S = TypeVar("S")
T = TypeVar("T")
M = TypeVar("M")


def run_folds_and_saved_model(
    fit_fold: Callable[[S, tuple[T, Fold, Context]], Arrays],
    shared: S,
    settings: T,
    folds: Sequence[Fold],
    fit_saved_model: Callable[[Context], M],
    parallel_inside: bool,
    context: Context,
    limit: float | None = None,
) -> tuple[list[Arrays], M]:
    """Call `fit_fold(shared, (settings, fold, context))` for each fold, and `fit_saved_model`.

    The folds run side by side, on the cluster if there is one. With `parallel_inside` they take
    turns instead, and each has all the cores. Folds on this machine are stopped if their pace
    would take them past `limit` seconds.
    """
    if parallel_inside or not folds:
        across, inside = context.local(), context
    else:
        across, inside = context, context.local(max(1, context.jobs // (len(folds) + 1)))
    # A worker on a cluster cannot reach this machine's checkpoints.
    in_fold = replace(inside, checkpoints=None) if across.cluster else inside
    items = [(settings, fold, in_fold.within(f"fold {n}")) for n, fold in enumerate(folds, 1)]
    pending = across.map("fold", fit_fold, shared, items)
    if limit and not across.cluster:
        pending = at_allowed_pace(pending, "fold", len(folds), limit, across.jobs)
    # The saved model starts on the first core that the folds leave free.
    before_a_core_is_free = 0 if across.cluster else max(len(folds) + 1 - across.jobs, 0)
    first = list(islice(pending, before_a_core_is_free))
    last, saved = run_concurrently(
        lambda: list(pending), lambda: fit_saved_model(inside), across.jobs
    )
    return first + last, saved
