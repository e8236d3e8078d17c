"""The logarithm of skewed columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Note
from foldwise.core.results import aggregate_line
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql
from foldwise.core.wording import counted, listed
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.transform import Transform


class Log1p(FeatureStep):
    name, position = "log1p", 20

    log1p: Columns = ()
    """Columns to replace by log(1 + x)."""

    @property
    def named_columns(self) -> Mapping[str, Columns]:
        return {"log1p": self.log1p}

    def check_columns(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> None:
        for name in sorted(present(self.log1p, kinds)):
            column = frame[name]
            if kinds[name] != "number":
                raise InputError(
                    f"features.log1p names '{name}', which does not hold numbers. Make it numeric "
                    "with a parse_number rule, or take it off the list."
                )
            if (bad := column[column <= -1]).size:
                raise InputError(
                    f"features.log1p names '{name}', which has {counted(bad.size, 'value')} of -1 "
                    f"or less ({bad.iloc[0]:g} in row {bad.index[0]}). Drop those rows with a "
                    "cleaning rule, or take it off the list."
                )

    def fit(self, training: TrainingSet) -> list[Logarithm]:
        numbers = training.number_columns if self.log1p else []
        wanted = present(self.log1p, numbers)
        return [Logarithm(name) for name in numbers if name in wanted]

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport:
        return LeaveOneOutSupport()

    def summary(self, training: TrainingSet) -> Mapping[str, str]:
        return {"Features": aggregate_line(f"log1p of {listed(self.log1p)}")} if self.log1p else {}


@dataclass(frozen=True)
class Logarithm(Transform):
    name = "log1p"

    def apply(self, values: Floats) -> Floats:
        return np.log1p(np.where(values > -1, values, np.nan))

    def to_sql(self, values: Sql) -> Sql:
        (values > -1.0).required()
        return maths.log(values + 1.0).named(f"log1p {self.column}")

    def notes(self, values: Floats) -> Iterator[Note]:
        template = "{column} is -1 or less, so it has no log1p"
        yield Note("no_logarithm", values <= -1, template, column=self.column)
