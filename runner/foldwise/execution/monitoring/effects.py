"""How much each column's change matters: how far it moves this model's mean prediction."""

from __future__ import annotations

from collections.abc import Sequence

from foldwise.core.arrays import Floats
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np, pd
from foldwise.execution.monitoring.drift import Drift
from foldwise.execution.monitoring.reference import Reference, column_values
from foldwise.execution.serving.predict import Predictor

_ROWS, _COLUMNS = 2_000, 30
"""How many rows are predicted again, and for how many of the columns that moved most."""


def effects(
    predictor: Predictor, reference: Reference, inputs: pd.DataFrame, lines: Sequence[Drift]
) -> dict[str, float]:
    """The mean prediction for `inputs`, less that with one column put back as it was in training.

    Each row gets the training value of its own rank, which keeps the column's ties to the others.
    Of more than two classes, the effect is the probability that moves between them.
    """
    rows, target = inputs.iloc[spread_sample(len(inputs), _ROWS)], predictor.target

    def predicted(frame: pd.DataFrame) -> Floats:
        columns, _ = predictor.model.predict(frame, 0.95)
        return target.estimates(columns) if target.labels else columns["predicted"][:, None]

    now, found = predicted(rows), {}
    movable = [
        line for line in lines if not line.is_prediction and reference.kinds[line.column] != "gaps"
    ]
    for line in sorted(movable, key=lambda line: (not line.drifted, -line.distance))[:_COLUMNS]:
        name, trained = line.column, reference.columns[line.column]
        values = column_values(rows, name, reference.kinds[name])
        keys = np.asarray(values) if trained.bins.is_ordered else trained.bins.of(values)
        ranks = np.argsort(np.argsort(keys, kind="stable"))
        typical = pd.array(trained.typical, float if trained.bins.is_ordered else "str")
        restored = rows.copy(deep=False)
        restored[name] = typical.take((2 * ranks + 1) * len(typical) // (2 * len(rows)))
        change = pd.DataFrame(now - predicted(restored)).mean().to_numpy()
        found[name] = float(np.abs(change).sum() / 2 if len(change) > 2 else change[-1])
    return found
