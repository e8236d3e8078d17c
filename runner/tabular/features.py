"""The `features` section, and the columns that it picks from a table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from runner.config.settings import Between, Columns, Settings
from runner.core.arrays import Floats, Integers
from runner.core.errors import InputError
from runner.core.lazy import np, pd
from runner.core.wording import counted
from runner.data.cleaned import Cleaned
from runner.data.columns import resolve
from runner.data.identifiers import is_identifier

DatePart = Literal["year", "quarter", "month", "day", "weekday", "hour", "elapsed"]

GAP_LEVEL = "(missing)"
_NUMERIC_PARTS = ("year", "day", "elapsed")


class Features(Settings):
    """How columns become terms. All that is learnt here is learnt on each training set."""

    include: Columns | None = None
    """The columns to use. By default, all but the target and identifiers."""
    drop: Columns = ()
    """Columns to leave out."""
    categorical: Columns = ()
    """Columns to treat as levels although they hold numbers or look like identifiers."""
    impute: Literal["median", "mean", "zero", "none"] = "median"
    """What fills a gap in a numeric column; `none` refuses gaps. In text a gap is a level."""
    log1p: Columns = ()
    """Columns to replace by log(1 + x)."""
    scale: Literal["none", "standard", "minmax"] = "none"
    """Rescale the numeric columns, before any products are formed."""
    degree: Annotated[int, Between(1, 100)] = 1
    """Add all products of numeric columns up to this degree."""
    interactions: bool = True
    """Whether products mix columns, or else are powers only."""
    date_parts: tuple[DatePart, ...] = ("year", "month", "weekday")
    """What a date becomes. Year, day and elapsed (days since 1970) are numbers, the rest levels."""
    target_transform: Literal["none", "log", "log1p"] = "none"
    """Fit on this scale. Predictions and metrics come back in the target's units."""


class Levels(NamedTuple):
    """A text column: each row's position in `labels`, which are sorted, with any gap last."""

    codes: Integers
    labels: list[str]


Inputs: TypeAlias = "dict[str, Floats | Levels]"
"""Feature columns by name, as arrays, with nothing learnt yet."""


@dataclass(frozen=True)
class FeatureColumns:
    """Which cleaned columns are features, and of what kind."""

    kinds: dict[str, str]
    """`number`, `level` or `date`, in the order of the terms."""
    log1p: list[str]
    date_parts: list[str]
    identifiers: list[str]
    """Text columns that were left out because they name rows rather than describe them."""

    @classmethod
    def choose(cls, features: Features, data: Cleaned, reserved: Columns) -> FeatureColumns:
        frame, dataset = data.frame, data.dataset
        names = list(frame.columns)
        include, drop, categorical, log1p = (
            resolve(getattr(features, key) or (), names, f"features.{key}")
            for key in ("include", "drop", "categorical", "log1p")
        )
        asked = {*include, *categorical, *log1p}
        if dataset.target in asked:
            raise InputError(
                f"The target '{dataset.target}' cannot be a feature. Remove it from features; to "
                "fit its logarithm, set features.target_transform."
            )
        spoken_for = {dataset.target, dataset.id, dataset.weight}
        spoken_for |= set(resolve(reserved, names, "split.column"))
        kinds, identifiers = {}, []
        for name in names if features.include is None else include:
            if name in drop or name in spoken_for - asked:
                continue
            kind = "level" if name in categorical else _kind(frame[name])
            if kind == "level" and name not in asked and is_identifier(frame[name]):
                identifiers.append(name)
                continue
            if name in log1p:
                _check_log1p(frame[name], kind)
            kinds[name] = kind
        return cls(kinds, list(log1p), list(features.date_parts), identifiers)

    def input_names(self, column: str) -> list[str]:
        """A date gives an input per part."""
        is_date = self.kinds[column] == "date"
        return [f"{column}.{part}" for part in self.date_parts] if is_date else [column]

    def read(self, frame: pd.DataFrame) -> Inputs:
        inputs: Inputs = {}
        for name, kind in self.kinds.items():
            if kind != "date":
                inputs[name] = _read(frame[name], kind == "number")
                continue
            for part, label in zip(self.date_parts, self.input_names(name), strict=True):
                inputs[label] = _read(_part(frame[name], part), part in _NUMERIC_PARTS)
        return inputs


def _kind(column: pd.Series) -> str:
    return (
        "number" if column.dtype.kind in "biuf" else "date" if column.dtype.kind == "M" else "level"
    )


def _check_log1p(column: pd.Series, kind: str) -> None:
    if kind != "number":
        raise InputError(
            f"features.log1p names '{column.name}', which does not hold numbers. Make it numeric "
            "with a parse_number rule, or take it off the list."
        )
    if (bad := column[column <= -1]).size:
        raise InputError(
            f"features.log1p names '{column.name}', which has {counted(bad.size, 'value')} of -1 "
            f"or less ({bad.iloc[0]:g} in row {bad.index[0]}). Drop those rows with a cleaning "
            "rule, or take it off the list."
        )


def _part(dates: pd.Series, part: str) -> pd.Series:
    if part == "elapsed":
        return (dates - pd.Timestamp(0, tz=dates.dt.tz)) / pd.Timedelta(days=1)
    return dates.dt.day_of_week + 1 if part == "weekday" else getattr(dates.dt, part)


def _read(column: pd.Series, as_number: bool) -> Floats | Levels:
    if as_number:
        return np.ascontiguousarray(column, dtype=np.float64)
    codes, values = pd.factorize(column, sort=True)
    labels = [_label(value) for value in values.tolist()]
    return Levels(np.where(codes < 0, len(labels), codes).astype(np.int32), [*labels, GAP_LEVEL])


def _label(value: Any) -> str:
    """A code reads `7` whether or not gaps have made its column floating point."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
