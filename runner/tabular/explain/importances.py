"""Permutation importance: how much worse the test rows are predicted with one column shuffled."""

from __future__ import annotations

from collections.abc import Callable

from runner.core.arrays import Arrays, Floats, Rows
from runner.core.lazy import np
from runner.core.results import Output
from runner.metrics.base import Metric
from runner.tabular.features.columns import Inputs
from runner.tabular.features.encoder import Encoder
from runner.tabular.matrices import Matrix, dense
from runner.task import Evaluation

_MOST_ROWS = 1000
_MOST_SHUFFLES = 5
_FEWEST_TO_SHUFFLE = 10
_CELLS_AT_ONCE = 100_000


def shuffled_errors(
    losses: Callable[[Matrix, Rows], Floats],
    encoder: Encoder,
    inputs: Inputs,
    weights: Floats | None,
    test: Rows,
    train: Rows,
    seed: int,
) -> Arrays:
    """One fold's weighted sums over its test rows: of the loss, and of its rises.

    `losses` gives each row's loss, from its terms and its position in the table.
    """
    random = np.random.default_rng([seed, test[0]])
    rows = random.permutation(test)[:_MOST_ROWS]
    shuffles = min(_MOST_ROWS // len(rows), _MOST_SHUFFLES)
    # A few rows, as in leave-one-out, have too little to swap among themselves.
    pool = rows if len(rows) >= _FEWEST_TO_SHUFFLE else train
    donors = np.concatenate([random.permutation(pool)[: len(rows)] for _ in range(shuffles)])
    repeated = np.tile(rows, shuffles)
    own = dense(encoder.matrix(inputs, repeated))
    donors = np.resize(donors, len(repeated))
    # Several columns are tried at once, since a call to predict can cost more than its rows do.
    turns = [[], *(list(encoder.with_donors(name, inputs, repeated, donors)) for name in inputs)]
    step = min(max(_CELLS_AT_ONCE // (own.size + 1), 1), len(turns))
    stack, errors = np.asfortranarray(np.tile(own, (step, 1))), []
    for start in range(0, len(turns), step):
        some = list(zip(np.split(stack, step), turns[start : start + step], strict=False))
        for X, changes in some:
            for terms, values in changes:
                X[:, terms] = values
        found = losses(stack, np.tile(repeated, step)).reshape(step, shuffles, -1)
        errors.append(found[: len(some)].mean(axis=1))
        for X, changes in some:
            for terms, _ in changes:
                X[:, terms] = own[:, terms]
    before, *after = np.vstack(errors)
    rises = np.reshape(after, (len(inputs), len(rows))) - before
    weight = np.ones(len(rows)) if weights is None else weights[rows]
    return {
        "shuffled_rows": np.array(len(rows)),
        "shuffled_weight": np.array(weight.sum()),
        "unshuffled_error": np.array(before @ weight),
        "rises": rises @ weight,
        "rise_moments": np.array([rises**power @ weight**2 for power in range(3)]),
    }


def importances(names: list[str], evaluation: Evaluation, metric: Metric) -> Output:
    """The rise in the main test metric per column, pooled over the folds."""
    if not (folds := evaluation.fold_diagnostics):
        return Output(summary={"Importances": "none, since they need test rows. Choose a split."})
    count, weight, before, rises, moments = (
        np.sum([fold[key] for fold in folds], axis=0)
        for key in ("shuffled_rows", "shuffled_weight", "unshuffled_error", "rises", "rise_moments")
    )
    before, rise = before / weight, rises / weight
    squares = np.maximum(moments[2] - 2 * rise * moments[1] + rise**2 * moments[0], 0)
    error = np.sqrt(squares * count / max(count / evaluation.repeats - 1, 1)) / weight
    order = np.argsort(-rise, kind="stable")
    if metric.compared_as:  # The losses are squares, and the metric is the root of their mean.
        after = np.sqrt(np.maximum(before + rise, 0))
        rise, error = after - np.sqrt(before), error / np.where(after > 0, 2 * after, 1)
    features = [names[at] for at in order]
    table = {"feature": features, "importance": rise[order], "std_error": error[order]}
    return Output({"importances": table})
