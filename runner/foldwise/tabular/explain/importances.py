"""Permutation importance: how much worse the test rows are predicted with one column shuffled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from foldwise.core.arrays import Arrays, Floats, Rows
from foldwise.core.lazy import np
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
    used: Sequence[str],
    losses: Callable[[Floats, Rows], Floats],
    train: Rows,
    most: int,
    seed: int,
) -> Arrays:
    """Measure how each test row's loss rises when each column in `used` is permuted.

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
    changes = [{}, *({name: input_rows(probe.inputs[name], donors)} for name in used)]
    estimates = replace(probe, rows=repeated).estimates(changes)
    found = losses(np.concatenate(estimates), np.tile(repeated, len(changes)))
    before, *after = found.reshape(len(changes), shuffles, -1).mean(axis=1)
    rises = dict(zip(used, after - before if used else (), strict=True))
    return {
        "shuffled": at,
        "unshuffled_losses": before,
        "rises": np.array([rises.get(name, 0 * before) for name in probe.inputs]),
    }


def importances(names: list[str], evaluation: Evaluation, metric: Metric) -> Table:
    """The rise in the main test metric per column, pooled over the folds."""
    folds, sizes = evaluation.fold_diagnostics, [len(fold.test) for fold in evaluation.folds]
    starts = np.cumsum([0, *sizes[:-1]])
    at = np.concatenate([start + f["shuffled"] for start, f in zip(starts, folds, strict=True)])
    sampling = evaluation.sampling(at)
    rises = np.hstack([fold["rises"] for fold in folds])
    rise = rises @ sampling.weights
    std_error = np.array([sampling.std_error(own) for own in rises])
    ends = rise + np.outer([0, -1, 1], sampling.critical_value * std_error)
    if metric.compared_as:  # The losses are squares, and the metric is the root of their mean.
        before = np.concatenate([fold["unshuffled_losses"] for fold in folds]) @ sampling.weights
        after = np.sqrt(np.maximum(before + ends, 0))
        ends, std_error = after - np.sqrt(before), std_error / np.where(after[0], 2 * after[0], 1)
    order = np.argsort(-rise, kind="stable")
    importance, lower, upper = ends[:, order]
    return {
        "feature": [names[position] for position in order],
        "importance": importance,
        "std_error": std_error[order],
        "lower": lower,
        "upper": upper,
        "above_zero": lower > 0,
    }
