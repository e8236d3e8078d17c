"""Filling the gaps in numeric columns."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from foldwise.core.arrays import Floats
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import Note
from foldwise.core.results import aggregate_line
from foldwise.core.sql.values import Sql
from foldwise.core.wording import counted, listed
from foldwise.tabular.features.columns import Levels
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.transform import Transform

_SAMPLE = 200_000
"""About how many rows give the fill value of a column that has gaps only in new rows."""


class Impute(FeatureStep):
    name, position = "impute", 10

    impute: Literal["auto", "multiple", "median", "mean", "zero", "none"] = "auto"
    """What fills a gap in a numeric column; `none` refuses gaps. `multiple` predicts with the
    median, and pools the table of coefficients over multiple imputations. `auto` is `multiple`,
    but under `terms` the rows with gaps are dropped. In text a gap is a level."""

    def fit(self, training: TrainingSet) -> Iterator[FillGaps]:
        # A median is slow on long data, so it is found only for a column that has a gap to fill.
        for name, gaps in training.gaps.items():
            if not training.is_input(name):  # A transformer has taken it, gaps and all.
                continue
            if self.impute == "none":
                fix = Fix.setting("features.impute", "median")
                raise InputError(
                    f"'{name}' has {counted(gaps, 'gap')} and features.impute=none. Drop those "
                    f"rows with a cleaning rule, or set {fix}.",
                    fix,
                )
            yield FillGaps(name, self._value(training.numbers(name)))

    def for_new_rows(self, training: TrainingSet) -> Iterator[FillGaps]:
        sample = training.rows[:: math.ceil(len(training.rows) / _SAMPLE)]
        for name, column in training.inputs.items():
            if not (isinstance(column, Levels) or name in training.gaps):
                yield FillGaps(
                    name, math.nan if self.impute == "none" else self._value(column[sample])
                )

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport | None:
        return LeaveOneOutSupport() if self.impute == "zero" else None

    def summary(self, training: TrainingSet) -> Mapping[str, str]:
        filled = {made.column for made in training.transforms if isinstance(made, FillGaps)}
        gaps = [pair for pair in Counter(training.gaps).most_common() if pair[0] in filled]
        counts = listed((f"{count:,} in {name}" for name, count in gaps), most=3)
        method = "median" if self.impute in ("auto", "multiple") else self.impute
        return (
            {"Gaps": aggregate_line(f"filled by features.impute={method}: {counts}")}
            if gaps
            else {}
        )

    def _value(self, values: Floats) -> float:
        known = values[~np.isnan(values)]
        if self.impute == "zero" or not known.size:
            return 0.0
        return float(known.mean() if self.impute == "mean" else _median(known))


def _median(values: Floats) -> float:
    """The same as `np.median`, in a quarter of the time."""
    half = len(values) // 2
    parted = np.partition(values, half)
    return float(parted[half] if len(values) % 2 else (parted[:half].max() + parted[half]) / 2)


@dataclass(frozen=True)
class FillGaps(Transform):
    name = "fill"

    value: float
    """What stands in for a gap, or NaN if gaps are refused."""

    def apply(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), self.value, values)

    def to_sql(self, values: Sql) -> Sql:
        if math.isnan(self.value):
            values.is_known().required()
            return values
        return values.filled(self.value).named(f"{self.column} filled")

    def notes(self, values: Floats) -> Iterator[Note]:
        outcome = "and features.impute=none" if math.isnan(self.value) else "so {value:g} is used"
        yield Note(
            "missing_value", np.isnan(values), "{column} is missing, " + outcome, **vars(self)
        )
