"""A number for each row."""

from __future__ import annotations

from foldwise.core.arrays import Arrays, Floats, mean_of_others
from foldwise.core.lazy import np, pd
from foldwise.targets.base import Target


class Number(Target):
    name = "number"
    main_metric = "rmse"
    has_intervals = True

    def encode(self, column: pd.Series) -> Floats:
        return np.asarray(column) if column.dtype.kind == "f" else np.full(len(column), np.nan)

    def prediction(self, estimates: Floats) -> Arrays:
        return {"predicted": estimates}

    def baseline(
        self, train_actual: Floats, train_weights: Floats | None, row_count: int
    ) -> Arrays:
        return {"predicted": np.full(row_count, np.average(train_actual, weights=train_weights))}

    def leave_one_out_baseline(self, actual: Floats, weights: Floats | None) -> Arrays | None:
        return {"predicted": mean_of_others(actual, weights)}
