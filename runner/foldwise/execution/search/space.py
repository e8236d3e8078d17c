"""The values that a search may try."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from foldwise.config.building import build, dump, key_types
from foldwise.config.documents import Document, flattened, merged, nested
from foldwise.config.limits import Limits
from foldwise.config.sweep_grammar import hydra_value, sweep_values
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.wording import listed, shown
from foldwise.task import Recipe

if TYPE_CHECKING:
    from optuna import Trial

Value = Any
"""One value of a setting, of whatever type its key takes."""
_EDGE = 0.02
"""A value within this share of an interval's end counts as being at its edge."""


@dataclass(frozen=True)
class Choice:
    """A list of values to try for one setting."""

    values: tuple[Value, ...]

    @property
    def is_numeric(self) -> bool:
        return all(type(value) in (int, float) for value in self.values)

    def __str__(self) -> str:
        if self.is_numeric and len(self.values) > 6:
            ends = f"{shown(min(self.values))} to {shown(max(self.values))}"
            return f"{len(self.values):,} values from {ends}"
        return listed(map(shown, self.values))

    def grid(self, points: int) -> tuple[Value, ...]:
        return self.values

    def suggest(self, trial: Trial, key: str) -> Value:
        # By position, so that the sampler knows the order of numbers and a value can be a list.
        if self.is_numeric:
            return sorted(self.values)[trial.suggest_int(key, 0, len(self.values) - 1)]
        return self.values[trial.suggest_categorical(key, range(len(self.values)))]

    def beyond(self, value: Value) -> float | None:
        """A value just outside the range, if `value` is at its edge."""
        if not self.is_numeric or len(self.values) < 3:
            return None
        return _just_outside(min(self.values), max(self.values), value)


@dataclass(frozen=True)
class Interval:
    """A range of numbers to try for one setting. `whole` restricts it to integers."""

    low: float
    high: float
    log: bool
    whole: bool
    is_numeric = True

    def __str__(self) -> str:
        return f"{shown(self.low)} to {shown(self.high)}{', log scale' if self.log else ''}"

    def grid(self, points: int) -> tuple[Value, ...]:
        inner = (self._at(step / (points - 1)) for step in range(1, points - 1))
        values = (self.low, *(float(f"{value:.12g}") for value in inner), self.high)
        return tuple(dict.fromkeys(map(round, values))) if self.whole else values

    def suggest(self, trial: Trial, key: str) -> Value:
        if self.whole:
            return trial.suggest_int(key, round(self.low), round(self.high), log=self.log)
        return trial.suggest_float(key, self.low, self.high, log=self.log)

    def beyond(self, value: float) -> float | None:
        low, high = (round(self.low), round(self.high)) if self.whole else (self.low, self.high)
        edge = low if value <= self._at(_EDGE) else high if value >= self._at(1 - _EDGE) else value
        return _just_outside(low, high, edge)

    def _at(self, share: float) -> float:
        if self.log:
            return self.low * math.pow(self.high / self.low, share)
        return self.low + (self.high - self.low) * share


Space = dict[str, Choice | Interval]


def read_space(given: Mapping[str, object], recipe: Recipe, limits: Limits) -> Space:
    """Parse and check `search.space`, or the model's default space if that is empty."""
    entries = flattened(dump(given) or {"model": dict(recipe.model.default_space)})
    if not entries:
        fix = Fix.setting("search", "none")
        raise InputError(
            f"model={recipe.model.name} has no settings to tune by default. Give a space, as "
            f"search.space.SECTION.KEY=[VALUE,VALUE], or set {fix}.",
            fix,
        )
    space = {}
    for key, entry in entries.items():
        section, _, setting = key.partition(".")
        if section not in recipe.tunable or setting in ("", "name"):
            raise InputError(
                f"search.space.{key} cannot be tuned: name a setting of "
                f"{' or '.join(recipe.tunable)}. To compare the options of a group, sweep over it "
                "with -m."
            )
        space[key] = dimension = _dimension(key, entry, recipe, limits.sweep_jobs)
        for value in dimension.grid(2):
            with_values(recipe, {key: value}, "search.space.")
    return space


def with_values(recipe: Recipe, values: Mapping[str, object], prefix: str = "") -> Recipe:
    """Return the recipe with these dotted keys set. Errors put `prefix` before the key."""
    document: Document = {}
    for key, value in values.items():
        section = key.partition(".")[0]
        document.setdefault(section, dump(getattr(recipe, section)))
        document = merged(document, nested(key, value))
    types = key_types(type(recipe))
    return replace(recipe, **{s: build(types[s], v, prefix + s) for s, v in document.items()})


def accepts(recipe: Recipe, key: str, value: object) -> bool:
    """Whether a key can take this value."""
    try:
        with_values(recipe, {key: value})
    except InputError:
        return False
    return True


def _dimension(key: str, entry: object, recipe: Recipe, most: int) -> Choice | Interval:
    from hydra.core.override_parser.types import IntervalSweep

    name = f"search.space.{key}"
    if isinstance(entry, str) and ("(" in entry or "," in entry):
        entry = hydra_value(name, entry)
    if isinstance(entry, IntervalSweep):
        interval: Any = entry
        low, high, log = interval.start, interval.end, "log" in interval.tags
        if not -math.inf < low < high < math.inf or (log and low <= 0):
            raise InputError(f"{name} must rise from low to high, and start above 0 if it is log.")
        fraction = low + (high - low) / math.pi
        return Interval(low, high, log, isinstance(low, int) or not accepts(recipe, key, fraction))
    values = tuple(
        islice(entry if isinstance(entry, list) else sweep_values(name, entry), most + 1)
    )
    if not 0 < len(values) <= most:
        raise InputError(f"{name} needs between 1 and {most:,} values (limits.sweep_jobs).")
    return Choice(values)


def _just_outside(low: float, high: float, value: float) -> float | None:
    """A value one small step outside the range if `value` is one of its ends, else None."""
    step = 1 if isinstance(value, int) else abs(value) / 1000 or 1e-9
    return value - step if value == low else value + step if value == high else None
