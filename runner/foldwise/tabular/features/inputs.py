"""Choosing a table's feature columns, and reading them into arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from foldwise.config.settings import Columns
from foldwise.core.columns import is_named_like_id, present, resolve
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.data.cleaned import Cleaned
from foldwise.data.identifiers import is_identifier, is_numeric_id
from foldwise.data.values.kinds import column_kinds, number_columns
from foldwise.tabular.features.columns import GAP_LEVEL, Input, Inputs, Levels
from foldwise.tabular.features.settings import DatePart, Features
from foldwise.tabular.features.time_parts import date_part, time_parts

_NUMERIC_PARTS = ("year", "day", "elapsed")
_USUAL_PARTS = ("year", "month", "weekday")
_LONG_HISTORY = 20
"""The mean number of rows from which a timed group's own level can be learnt."""


@dataclass(frozen=True)
class FeatureColumns:
    """Which cleaned columns are features, and of what kind."""

    kinds: dict[str, str]
    """`number`, `text` or `date`, in the order of the terms."""
    date_parts: dict[str, list[str]]
    """The parts of each date."""
    identifiers: list[str]
    """Columns that were left out because they look like identifiers."""
    grades: dict[str, list[str]] = field(default_factory=dict)
    """The levels of each ordered categorical, unless `features` says how to treat it."""
    time: str | None = None
    """The column of `dataset.time`, if it is a feature."""

    @classmethod
    def choose(cls, features: Features, data: Cleaned, reserved: Columns) -> FeatureColumns:
        frame, dataset = data.frame, data.dataset
        held = column_kinds(frame)
        names = list(held)
        asked: set[str] = set()
        for step in features.steps:
            for key, columns in step.named_columns.items():
                asked.update(resolve(columns, names, f"features.{key}"))
        include = resolve(features.included or (), names, "features.include")
        dates = [name for name in names if held[name] == "date"]
        every_part = [f"{name}.{part}" for name in dates for part in get_args(DatePart)]
        droppable = dict.fromkeys([*names, *present(features.dropped, every_part)])
        drop = resolve(features.dropped, droppable, "features.drop")
        categorical = resolve(features.level_columns, names, "features.categorical")
        grades = {name: levels for name, levels in data.grades.items() if name not in categorical}
        asked.update(include, categorical, present(features.stated, names))
        if dataset.target in asked:
            raise InputError(
                f"The target '{dataset.target}' cannot be a feature. Remove it from features; to "
                "fit its logarithm, set features.target_transform."
            )
        for key, name in dataset.outcome_columns.items():
            if name in asked:
                raise InputError(
                    f"'{name}' is part of the outcome (dataset.{key}), so it cannot be a feature. "
                    "Remove it from features."
                )
        spoken_for = set(dataset.roles.values())
        spoken_for |= set(resolve(reserved, names, "split.column"))
        if isinstance(group := dataset.group, str):
            if group not in spoken_for and _has_long_histories(data):
                categorical = (*categorical, group)
            else:
                spoken_for.add(group)
        spoken_for.discard(str(dataset.time))
        left_out = {*drop, *spoken_for - asked}
        kinds: dict[str, str] = {}
        identifiers = []
        for name in names if features.included is None else include:
            if name in left_out:
                continue
            is_id = (
                name not in asked
                and name != dataset.time
                and is_named_like_id(name)
                and is_numeric_id(frame[name])
            )
            kind = "text" if name in categorical or is_id else held[name]
            if name not in asked and (
                name in data.row_names
                or (kind == "text" and name not in grades and is_identifier(frame[name]))
            ):
                identifiers.append(name)
                continue
            kinds[name] = kind
        time = dataset.time if kinds.get(str(dataset.time)) in ("number", "date") else None
        parts = {name: list(_USUAL_PARTS) for name, kind in kinds.items() if kind == "date"}
        if features.date_parts != "auto":
            parts = {name: list(features.date_parts) for name in parts}
        elif time in parts:
            parts[time] = time_parts(frame[time])
        parts = {name: [p for p in parts[name] if f"{name}.{p}" not in drop] for name in parts}
        return cls(kinds, parts, identifiers, grades, time)

    @property
    def time_inputs(self) -> tuple[str, ...]:
        """The input that holds the trend, and then those of its seasons. Empty without a trend."""
        if self.time not in self.date_parts:
            return () if self.time is None else (self.time,)
        parts = self.date_parts[self.time]
        seasons = [part for part in parts if part not in _NUMERIC_PARTS]
        trends = [part for part in ("elapsed", "year") if part in parts]
        return tuple(f"{self.time}.{part}" for part in [*trends[:1], *seasons] if trends)

    def input_names(self, column: str) -> list[str]:
        """The names of a column's inputs: one per part for a date, or else its own name."""
        is_date = self.kinds[column] == "date"
        return [f"{column}.{part}" for part in self.date_parts[column]] if is_date else [column]

    def read(self, frame: pd.DataFrame) -> Inputs:
        inputs: Inputs = {}
        # Taking a column from pandas costs more than all else that one cell needs.
        row = frame.to_numpy(object)[0] if len(frame) == 1 else ()
        cells = dict(zip(frame.columns.tolist(), row, strict=False))
        numbers = {} if cells else number_columns(frame)
        for name, kind in self.kinds.items():
            if kind == "date":
                for part, label in zip(self.date_parts[name], self.input_names(name), strict=True):
                    inputs[label] = _read(date_part(frame[name], part), part in _NUMERIC_PARTS)
            elif cells:
                inputs[name] = _read_cell(cells[name], kind == "number", self.grades.get(name, ()))
            elif kind == "number" and name in numbers:
                inputs[name] = np.ascontiguousarray(numbers[name])
            else:
                inputs[name] = _read(frame[name], kind == "number", self.grades.get(name, ()))
        return inputs


def _has_long_histories(data: Cleaned) -> bool:
    """Whether the groups are series that go on into the future, and so are worth a feature."""
    groups, times = data.structure.groups, data.structure.times
    return (
        times is not None
        and groups is not None
        and len(groups) >= _LONG_HISTORY * (groups.max() + 1)
    )


def _read(column: pd.Series, as_number: bool, grades: Sequence[str] = ()) -> Input:
    if as_number:
        return np.ascontiguousarray(column, dtype=np.float64)
    codes, distinct = column.array.factorize()
    labels = list(map(_label, values := pd.Index(distinct).tolist()))
    if GAP_LEVEL in labels:
        return _read(column.mask(column == GAP_LEVEL), as_number, grades)
    places = [*np.argsort(sorted(range(len(values)), key=values.__getitem__)).tolist(), len(labels)]
    codes = np.where(codes < 0, len(labels), codes).astype(np.int32)
    return Levels(codes, [*labels, GAP_LEVEL], places, grades)


def _read_cell(value: object, as_number: bool, grades: Sequence[str] = ()) -> Input:
    """What `_read` gives for a column of one cell."""
    if as_number:
        return np.array([value], np.float64)
    labels = [GAP_LEVEL] if pd.isna(value) else [_label(value), GAP_LEVEL]
    return Levels(np.zeros(1, np.int32), labels, list(range(len(labels))), grades)


def _label(value: object) -> str:
    """A level's label. A numeric code is `7`, not `7.0`, even in a column of floats."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
