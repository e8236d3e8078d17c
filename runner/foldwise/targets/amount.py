"""Counts and amounts, whose variance grows with their mean."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import pd
from foldwise.core.results import Output, aggregate_line
from foldwise.core.sql.values import Sql
from foldwise.data.outcomes import suited_family
from foldwise.metrics.base import Metric
from foldwise.metrics.deviance import Deviance
from foldwise.metrics.percentages import MeanAbsolutePercentageError
from foldwise.targets.base import Target, TargetRequest, nothing_to_learn
from foldwise.targets.families import Family, NegativeBinomial, Tweedie
from foldwise.targets.number import Number, refuse_class_settings

_POWERS = {"gaussian": 0, "poisson": 1, "negative_binomial": 1, "gamma": 2}
"""The power of each family's scored deviance. Negative binomial fits are scored by the Poisson
deviance, so that the two can be compared."""


@dataclass(frozen=True)
class Amount(Number):
    """A number with a GLM family. A model estimates its mean per unit of exposure."""

    name = "amount"
    description = "a count or an amount under a family or an exposure"
    main_metric = "deviance"
    default_model = "glm"
    claim_order = 20
    is_transformable = False  # A family needs the target's own zero.
    borrows_metrics_of: ClassVar[tuple[str, ...]] = ("number",)

    family: str
    power: float
    """The Tweedie power of the deviance that scores it."""
    exposure: str | None = None
    """The column of exposures, each of which multiplies its row's mean."""

    @classmethod
    def claims(cls, request: TargetRequest) -> bool:
        kinds = request.target_kinds
        needs_family = cls.name in kinds and Number.name not in kinds
        return needs_family or request.family != "auto" or request.data.dataset.exposure is not None

    @classmethod
    def from_data(cls, request: TargetRequest) -> Target:
        refuse_class_settings(request)
        family = suited_family(request.column) if request.family == "auto" else request.family
        _check_support(request.column, family)
        return cls(family, float(_POWERS.get(family, request.power)), request.data.dataset.exposure)

    def check_training_set(self, actual: Floats) -> None:
        if self.power and not actual.any():
            raise nothing_to_learn(len(actual), "0")

    @property
    def links(self) -> tuple[str, ...]:
        return ("log", "identity", "inverse") if self.exposure is None else ("log",)

    def glm_family(self, link: str | None = None) -> Family:
        link = link or ("identity" if self.is_least_squares else "log")
        if self.family == "negative_binomial":
            return NegativeBinomial(link)
        return Tweedie(link, self.power)

    @property
    def is_least_squares(self) -> bool:
        return self.power == 0 and self.exposure is None

    @property
    def variance_power(self) -> float:
        return self.power

    @property
    def further_columns(self) -> tuple[str, ...]:
        return () if self.exposure is None else (self.exposure,)

    @property
    def likelihood_measure(self) -> str:
        if self.family in ("poisson", "negative_binomial"):
            return "probability"
        return "density, with a probability of 0" if self.family == "tweedie" else "density"

    def exposures(self, frame: pd.DataFrame) -> Floats | None:
        return None if self.exposure is None else frame[self.exposure].to_numpy(float)

    def sql_exposure(self, columns: Mapping[str, Sql]) -> Sql | None:
        return None if self.exposure is None else columns[self.exposure]

    def leave_one_out_baseline(self, actual: Floats, weights: Floats | None) -> Arrays | None:
        return None  # No model of a family has a closed form.

    def configured(self, metric: Metric) -> Metric:
        if isinstance(metric, MeanAbsolutePercentageError):
            return replace(metric, expects_zeros=self.power > 0)
        return replace(metric, power=self.power) if isinstance(metric, Deviance) else metric

    @property
    def baseline_description(self) -> str:
        return "always guessing the overall rate" if self.exposure else super().baseline_description

    def describe(self, actual: Floats) -> Output:
        power = f" with power {self.power:g}" if self.family == "tweedie" else ""
        per = f", per unit of {self.exposure}" if self.exposure else ""
        return Output(summary={"Family": aggregate_line(f"{self.family}{power}{per}")})


def _check_support(column: pd.Series, family: str) -> None:
    """Raise InputError if `column` holds a value that the family cannot produce."""
    if family == "gaussian":
        return
    if (bad := column[column <= 0 if family == "gamma" else column < 0]).size:
        limit = "above 0" if family == "gamma" else "at least 0"
        fix = Fix.setting("model.family", "gaussian" if bad.min() < 0 else "tweedie")
        raise InputError(
            f"model.family={family} needs '{column.name}' to be {limit}, but it is "
            f"{bad.iloc[0]:g} in row {bad.index[0]}. Drop such rows with a cleaning rule, or set "
            f"{fix}.",
            fix,
        )
