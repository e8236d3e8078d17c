"""The `features` section."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import ClassVar, Literal

from foldwise.config.settings import Columns, Settings
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.registry import is_built_in
from foldwise.core.results import State
from foldwise.tabular.features.formula import columns_in, parse_terms
from foldwise.tabular.features.steps.base import FeatureStep
from foldwise.tabular.features.steps.groups import NumberGroups
from foldwise.tabular.features.steps.many_levels import NumberManyLevels

DatePart = Literal["year", "quarter", "month", "day", "weekday", "hour", "elapsed"]
_BUILT_IN_STEPS = sorted(
    filter(is_built_in, FeatureStep.options().values()), key=lambda step: step.position
)


class Features(Settings):
    """How columns become terms. All that is learnt here is learnt on each training set."""

    include: Columns | None = None
    """The columns to use. By default, all but the target and identifiers."""
    drop: Columns = ()
    """Columns to leave out."""
    categorical: Columns = ()
    """Columns to treat as levels although they hold numbers or look like identifiers."""
    parts: ClassVar[Sequence[type[Settings]]] = _BUILT_IN_STEPS
    date_parts: Literal["auto"] | tuple[DatePart, ...] = "auto"
    """What a date becomes. Year, day and elapsed (days since 1970) are numbers, the rest levels.
    `auto` makes a trend and seasons of `dataset.time`, and the year, month and weekday of other
    dates."""
    target_transform: Literal["none", "log", "log1p"] = "none"
    """Fit on this scale. Predictions and metrics come back in the target's units."""
    target_estimate: Literal["mean", "median"] = "mean"
    """What to predict under a `target_transform`. Means add up to totals; medians fall short."""

    outside_steps: ClassVar[tuple[type[FeatureStep], ...]] = ()
    """The steps of plugins that this class has the keys of."""

    @classmethod
    def for_keys(cls, keys: Collection[str]) -> type[Features]:
        """A plugin's step joins the chain, and the stored config, only if a key of it is given."""
        steps = FeatureStep.outside_options().values()
        used = tuple(step for step in steps if any(key.name in keys for key in fields(step)))
        return _with_steps(cls, used)

    @property
    def needs_log_shift(self) -> bool:
        """Whether predictions from a fit on the log scale need a retransformation correction."""
        return self.target_transform != "none" and self.target_estimate == "mean"

    def check(self, key: str) -> None:
        if vars(self)["terms"] is None:
            return
        if self.include is not None or vars(self)["degree"] > 1:
            raise InputError(
                f"{key}.terms states all the terms, so it cannot go with {key}.include or "
                f"{key}.degree. Remove that setting."
            )

    @property
    def included(self) -> Columns | None:
        """The columns to use, if not all."""
        terms = vars(self)["terms"]
        return self.include if terms is None else columns_in(terms)

    @property
    def stated(self) -> Columns:
        """The columns that `terms` or the model's settings name."""
        return columns_in(vars(self)["terms"] or ())

    @property
    def dropped(self) -> Columns:
        """The columns of `drop`, except those that `terms` or the model names."""
        return self.drop if vars(self)["terms"] is None else ()

    @property
    def level_columns(self) -> Columns:
        """The columns to read as levels, whatever they hold."""
        return (*self.categorical, *(name for step in self.steps for name in step.level_columns))

    @property
    def complete_columns(self) -> Columns:
        """The columns whose gaps drop a row: filling them would bias a stated specification."""
        if vars(self)["impute"] != "auto":
            return ()
        return tuple(name for name in self.stated if not present([name], self.level_columns))

    @property
    def imputes_multiply(self) -> bool:
        """Whether tests allow for filled gaps by multiple imputation."""
        return vars(self)["impute"] in ("auto", "multiple")

    def with_centring(self, default: bool | None) -> Features:
        """A copy with `default` as `centre_products`, if there are products and that is not set."""
        own = vars(self)
        has_products = own["degree"] > 1 or any(len(t) > 1 for t in parse_terms(own["terms"] or ()))
        changes: State = {"centre_products": default}
        return replace(self, **changes) if has_products and own["centre_products"] is None else self

    def for_model(self, groups: Columns, stated: Columns, fits_levels: bool = False) -> Features:
        """A copy that also uses a model's `stated` columns, and its `groups` as group numbers.

        If the model `fits_levels`, it gets group numbers in place of target means too.
        """
        if not groups and not stated and not fits_levels:
            return self
        changes: State = {"categorical": (*self.categorical, *groups)}
        changes |= {"groups": groups, "of_model": stated, "fits_levels": fits_levels}
        return _with_steps(_ForModel, self.outside_steps)(**vars(self) | changes)

    @property
    def steps(self) -> list[FeatureStep]:
        """The feature steps in order, each built from its own keys."""
        chain = sorted([*_BUILT_IN_STEPS, *self.outside_steps], key=lambda step: step.position)
        return list(map(self._step, chain))

    def _step(self, step: type[FeatureStep]) -> FeatureStep:
        return step(**{key.name: getattr(self, key.name) for key in fields(step)})


class _ForModel(Features):
    groups: Columns
    of_model: Columns
    fits_levels: bool

    @property
    def included(self) -> Columns | None:
        named = super().included
        return None if named is None else (*self.of_model, *named, *self.groups)

    @property
    def stated(self) -> Columns:
        return (*self.of_model, *super().stated)

    @property
    def dropped(self) -> Columns:
        kept = *self.groups, *self.of_model
        return tuple(name for name in super().dropped if not present([name], kept))

    @property
    def steps(self) -> list[FeatureStep]:
        steps = [*super().steps, NumberGroups(groups=self.groups)]
        if self.fits_levels:
            steps.append(self._step(NumberManyLevels))
        return sorted(steps, key=lambda step: step.position)


def _extended(base: type[Features], steps: tuple[type[FeatureStep], ...]) -> type[Features]:
    """A subclass of `base` that also has the keys of these steps."""
    if not steps:
        return base
    owners = dict.fromkeys((key.name for key in fields(base)), "foldwise")
    for step in steps:
        for key in fields(step):
            if (owner := owners.setdefault(key.name, step.__name__)) != step.__name__:
                raise InputError(
                    f"The step {step.__name__} adds features.{key.name}, but so does {owner}. "
                    "Give the key another name."
                )

    class ExtendedFeatures(base):  # type: ignore[valid-type, misc]
        parts: ClassVar[Sequence[type[Settings]]] = steps
        outside_steps = steps

        def __reduce__(self) -> tuple[object, ...]:
            # Pickle cannot import a class that a function made.
            return _rebuilt, (base, steps, vars(self))

    return ExtendedFeatures


_with_steps: Callable[..., type[Features]] = cache(_extended)
"""Cached, so that equal settings are instances of one class."""


def _rebuilt(base: type[Features], steps: tuple[type[FeatureStep], ...], values: State) -> Features:
    return _with_steps(base, steps)(**values)
