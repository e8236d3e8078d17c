"""Permutation importance: how much worse the test rows are predicted with one column shuffled."""

from __future__ import annotations

from collections.abc import Callable

from runner.arrays import Arrays, Floats, Rows
from runner.lazy import np
from runner.regression.features import Inputs, Levels
from runner.results import Output

_MOST_ROWS = 1000
_MOST_SHUFFLES = 5
_FEWEST_TO_SHUFFLE = 10
_CELLS_AT_ONCE = 100_000


def shuffled_errors(
    predict: Callable[[Inputs, Rows], Floats],
    inputs: Inputs,
    target: Floats,
    test: Rows,
    train: Rows,
    seed: int,
) -> Arrays:
    """One fold's sums over its test rows: of the squared error, and per column of its rise."""
    random = np.random.default_rng([seed, test[0]])
    rows = random.permutation(test)[:_MOST_ROWS]
    shuffles = min(_MOST_ROWS // len(rows), _MOST_SHUFFLES)
    # A few rows, as in leave-one-out, have too little to swap among themselves.
    pool = rows if len(rows) >= _FEWEST_TO_SHUFFLE else train
    donors = np.concatenate([random.permutation(pool)[: len(rows)] for _ in range(shuffles)])
    repeated = np.tile(rows, shuffles)
    donors = np.resize(donors, len(repeated))

    def squared_errors(names: list[str | None]) -> Floats:
        """With each of these shuffled in turn. A call to predict can cost more than its rows do."""
        stacked = {
            name: _taken(column, np.concatenate([donors if name == n else repeated for n in names]))
            for name, column in inputs.items()
        }
        predicted = predict(stacked, np.arange(len(names) * len(repeated)))
        return ((predicted.reshape(len(names), shuffles, -1) - target[rows]) ** 2).mean(axis=1)

    turns, step = [None, *inputs], max(_CELLS_AT_ONCE // (len(repeated) * (len(inputs) + 1)), 1)
    errors = np.vstack([squared_errors(turns[at : at + step]) for at in range(0, len(turns), step)])
    before, rises = errors[0], errors[1:] - errors[0]
    return {
        "shuffled_rows": np.array(len(rows)),
        "unshuffled_error": np.array(before.sum()),
        "rises": rises.sum(axis=1),
        "squared_rises": (rises**2).sum(axis=1),
    }


def importances(names: list[str], reviews: list[Arrays], repeats: int) -> Output:
    """The rise in test RMSE per column, pooled over the folds."""
    if not reviews:
        return Output(summary={"Importances": "none, since they need test rows. Choose a split."})
    count, before, rises, squares = (
        np.sum([review[key] for review in reviews], axis=0)
        for key in ("shuffled_rows", "unshuffled_error", "rises", "squared_rises")
    )
    rise = rises / count
    error = np.sqrt(np.maximum(squares / count - rise**2, 0) / max(count / repeats - 1, 1))
    after = np.sqrt(np.maximum(before / count + rise, 0))
    order = np.argsort(-rise, kind="stable")
    table = {
        "feature": [names[at] for at in order],
        "importance": (after - np.sqrt(before / count))[order],
        "std_error": (error / np.where(after > 0, 2 * after, 1))[order],
    }
    return Output({"importances": table})


def _taken(column: Floats | Levels, rows: Rows) -> Floats | Levels:
    return Levels(column.codes[rows], column.labels) if isinstance(column, Levels) else column[rows]
