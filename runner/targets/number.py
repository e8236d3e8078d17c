"""A number for each row."""

from __future__ import annotations

from runner.core.arrays import Arrays, Floats
from runner.core.lazy import np, pd
from runner.targets.base import Target


class Number(Target):
    name = "number"
    main_metric = "rmse"
    has_intervals = True

    @classmethod
    def recognise(cls, column: pd.Series) -> Target:
        return cls()

    def encode(self, column: pd.Series) -> Floats:
        return np.asarray(column) if column.dtype.kind == "f" else np.full(len(column), np.nan)

    def prediction(self, estimates: Floats) -> Arrays:
        return {"predicted": estimates}

    def baseline(self, train_actual: Floats, row_count: int) -> Arrays:
        return {"predicted": np.full(row_count, train_actual.mean())}

    def leave_one_out_baseline(self, actual: Floats) -> Arrays:
        return {"predicted": (actual.sum() - actual) / (len(actual) - 1)}
