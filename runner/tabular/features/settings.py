"""The `features` section."""

from collections.abc import Sequence
from dataclasses import fields
from typing import ClassVar, Literal

from runner.config.settings import Columns, Settings
from runner.tabular.features.steps.base import FeatureStep

DatePart = Literal["year", "quarter", "month", "day", "weekday", "hour", "elapsed"]
_STEPS = sorted(FeatureStep.options().values(), key=lambda step: step.position)


class Features(Settings):
    """How columns become terms. All that is learnt here is learnt on each training set."""

    include: Columns | None = None
    """The columns to use. By default, all but the target and identifiers."""
    drop: Columns = ()
    """Columns to leave out."""
    categorical: Columns = ()
    """Columns to treat as levels although they hold numbers or look like identifiers."""
    parts: ClassVar[Sequence[type[Settings]]] = _STEPS
    date_parts: tuple[DatePart, ...] = ("year", "month", "weekday")
    """What a date becomes. Year, day and elapsed (days since 1970) are numbers, the rest levels."""
    target_transform: Literal["none", "log", "log1p"] = "none"
    """Fit on this scale. Predictions and metrics come back in the target's units."""

    @property
    def steps(self) -> list[FeatureStep]:
        """The chain, with each step given its own keys."""
        return [step(**{k.name: getattr(self, k.name) for k in fields(step)}) for step in _STEPS]
