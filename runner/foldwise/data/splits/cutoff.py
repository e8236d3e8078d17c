"""A holdout at one moment in time."""

from __future__ import annotations

from functools import partial

from foldwise.config.settings import Share
from foldwise.core.arrays import Integers, Rows
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.folds import Fold
from foldwise.core.lazy import np, pd
from foldwise.data.cleaned import Cleaned
from foldwise.data.splits.base import Folding, all_rows
from foldwise.data.splits.by_column import ByTime
from foldwise.data.structure import periods


class Cutoff(ByTime):
    """Train on all that happened before one moment, and test on all that followed."""

    name = "cutoff"
    column: str | None = None
    """The time of each row. By default, `dataset.time`, or else the column `timestamp`."""
    at: float | str | None = None
    """The first time to test on: a number or a date. By default, `test_size` decides it."""
    test_size: Share = 0.2
    """The share of the rows to test on, as nearly as equal times allow."""

    def folds_of(self, data: Cleaned, seed: int) -> Folding:
        times, distinct = self.times(data)
        rows, inner = all_rows(data), partial(self._latest, str(distinct.name), times)
        if self.at is None:
            folds = inner(rows)
        elif 0 < (first := distinct.searchsorted(self._moment(distinct))) < len(distinct):
            folds = [Fold(rows[times >= first], rows)]
        else:
            raise InputError(
                f"split.at={self.at} leaves no rows on one side, since '{distinct.name}' runs from "
                f"{distinct[0]} to {distinct[-1]}. Choose a time between those."
            )
        return Folding(folds, inner, periods(times))

    def _latest(self, label: str, times: Integers, rows: Rows, count: int = 1) -> list[Fold]:
        """Hold out the latest of `rows`. This makes one fold, and ignores `count`."""
        own = times[rows]
        first = max(np.quantile(own, 1 - self.test_size, method="higher"), own.min() + 1)
        if first > own.max():
            fix = Fix.setting("split", "kfold")
            raise InputError(
                f"split=cutoff needs more distinct times in '{label}'. Use {fix}.", fix
            )
        return [Fold(rows[own >= first], rows)]

    def _moment(self, times: pd.Index) -> float | pd.Timestamp:
        """Convert `at` to the column's type. If it is a date, numbers are seconds since 1970."""
        holds_dates = isinstance(times, pd.DatetimeIndex)
        if not holds_dates and not isinstance(self.at, str):
            return self.at
        moment = pd.to_datetime(str(self.at), format="ISO8601", utc=True, errors="coerce")
        if pd.isna(moment):
            raise InputError(f"split.at={self.at} is not a date. Write it as 2020-12-31.")
        return moment.tz_convert(times.tz) if holds_dates else moment.timestamp()
