"""Permutation importance: how much worse the test rows are predicted with one column shuffled."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from foldwise.core.arrays import Arrays, Floats, Rows
from foldwise.core.lazy import np, pa
from foldwise.core.results import Table
from foldwise.metrics.base import Metric
from foldwise.tabular.explain.probe import Probe
from foldwise.tabular.features.columns import input_rows
from foldwise.task import Evaluation

_MOST_SHUFFLES = 5
"""A small fold is permuted up to this many times, to reduce the noise."""
_FEWEST_TO_SHUFFLE = 10
"""With fewer test rows, as in leave-one-out, the permuted values come from the training rows."""


def shuffled_losses(
    probe: Probe,
    groups: Sequence[Sequence[str]],
    losses: Callable[[Floats, Rows], Floats],
    train: Rows,
    most: int,
    seed: int,
) -> Arrays:
    """Measure how each test row's loss rises when each group of columns is permuted as one.

    At most `most` of the probe's rows are used. `losses` takes estimates and their rows' positions
    in the table, and returns a loss per row.
    """
    test = probe.rows
    random = np.random.default_rng([seed, test[0]])
    at = random.permutation(len(test))[:most]
    rows, shuffles = test[at], min(most // len(at), _MOST_SHUFFLES)
    pool = rows if len(rows) >= _FEWEST_TO_SHUFFLE else train
    donors = np.concatenate([random.permutation(pool)[: len(rows)] for _ in range(shuffles)])
    repeated = np.tile(rows, shuffles)
    donors = np.resize(donors, len(repeated))
    changes = [
        {name: input_rows(probe.inputs[name], donors) for name in own} for own in [(), *groups]
    ]
    estimates = replace(probe, rows=repeated).estimates(changes)
    found = losses(np.concatenate(estimates), np.tile(repeated, len(changes)))
    before, *after = found.reshape(len(changes), shuffles, -1).mean(axis=1)
    rises = {name: own - before for group, own in zip(groups, after, strict=True) for name in group}
    return {
        "shuffled": at,
        "unshuffled_losses": before,
        "rises": np.array([rises.get(name, 0 * before) for name in probe.inputs]),
    }


def importances(
    names: list[str],
    evaluation: Evaluation,
    metric: Metric,
    leaders: Mapping[str, str],
    used: Collection[str],
) -> Table:
    """The rise in the main test metric per column, pooled over the folds.

    Args:
        names: The inputs, in the order of the folds' `rises`.
        evaluation: The folds and their diagnostics.
        metric: The main metric.
        leaders: The columns that are counted with another. Each follows it, with no figures.
        used: The columns that the saved model uses. Others get 0, whatever a fold's model did.
    """
    folds, sizes = evaluation.fold_diagnostics, [len(fold.test) for fold in evaluation.folds]
    starts = np.cumsum([0, *sizes[:-1]])
    at = np.concatenate([start + f["shuffled"] for start, f in zip(starts, folds, strict=True)])
    sampling = evaluation.sampling(at)
    rises = np.hstack([fold["rises"] for fold in folds])
    rises[[name not in used for name in names]] = 0
    rise = rises @ sampling.weights
    std_error = np.array([sampling.std_error(own) for own in rises])
    ends = rise + np.outer([0, -1, 1], sampling.critical_value * std_error)
    if metric.compared_as:  # The losses are squares, and the metric is the root of their mean.
        before = np.concatenate([fold["unshuffled_losses"] for fold in folds]) @ sampling.weights
        after = np.sqrt(np.maximum(before + ends, 0))
        ends, std_error = after - np.sqrt(before), std_error / np.where(after[0], 2 * after[0], 1)
    place = {name: position for position, name in enumerate(names)}
    leading = np.array([place[leaders.get(name, name)] for name in names])
    is_member = leading != np.arange(len(names))
    ends[:, is_member], std_error[is_member] = np.nan, np.nan
    order = np.lexsort([is_member, leading, -rise[leading]])
    importance, lower, upper = ends[:, order]
    return {
        "feature": [names[position] for position in order],
        "importance": importance,
        "std_error": std_error[order],
        "lower": lower,
        "upper": upper,
        "above_zero": lower > 0,
        "counted_with": pa.array([leaders.get(names[position]) for position in order], "string"),
    }
