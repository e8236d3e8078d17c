"""Missing-value indicators for numeric columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.base import Term
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.transform import Transform


class FlagGaps(FeatureStep):
    name, position = "gap_flags", 5

    gap_flags: bool | None = None
    """Whether a numeric column with gaps gets a term that marks them. By default it does for
    `gam` and `auto`, and for `gradient_boosting`, whose splits then send gaps the better way."""

    def fit(self, training: TrainingSet) -> Iterator[GapFlag]:
        for name in training.gaps if self.gap_flags else ():
            yield GapFlag(f"{name} (gap)", name)

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport:
        return LeaveOneOutSupport()


@dataclass(frozen=True)
class GapFlag(Transform):
    name = "gap_flag"

    source: str

    @property
    def sources(self) -> list[str]:
        return [self.source]

    @property
    def terms(self) -> list[Term]:
        return [Term(self.column, self.column, gaps_of=self.source)]

    def apply(self, values: Floats) -> Floats:
        """Returns a matrix of one column, so that later steps neither scale nor multiply it."""
        return np.isnan(values).astype(np.float64)[:, None]

    def to_sql(self, values: Sql) -> Sql:
        return values.is_gap().where(1.0, 0.0).named(self.column)
