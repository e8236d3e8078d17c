"""Choosing between the trend and a season, in a training set too short to tell them apart."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.base import Term
from foldwise.tabular.features.columns import Input, Levels
from foldwise.tabular.features.steps.base import FeatureStep, TrainingSet
from foldwise.tabular.features.time_parts import CYCLE_DAYS, covers_cycle
from foldwise.tabular.features.transform import Transform


class TrendOrSeason(FeatureStep):
    """The early folds of a time split may not have seen a cycle repeat, although the table has.

    Part of a cycle looks like a trend, but a bent one. So they keep the trend if the target follows
    a straight line, and otherwise the season. The design builder adds this step, not `features`.
    """

    position = 0

    time: str = ""

    def fit(self, training: TrainingSet) -> Iterator[NoTerms]:
        trend = f"{self.time}.elapsed"
        days = training.numbers(trend)
        short = [s for s in CYCLE_DAYS if not covers_cycle(float(np.ptp(days)), s)]
        if seasons := [name for s in short if (name := f"{self.time}.{s}") in training.inputs]:
            keeps_trend = len(days) > 1 and _is_straight(
                days, training.target.main_column(training.y)
            )
            yield from map(NoTerms, seasons if keeps_trend else [trend])


def _is_straight(days: Floats, y: Floats) -> bool:
    """Whether a cubic explains at most a tenth more of `y` than a straight line does."""
    scaled = (days - days.mean()) / (np.ptp(days) or 1)
    _, line, *curves = (np.linalg.qr(np.vander(scaled, 4, increasing=True))[0].T @ y) ** 2
    return bool(sum(curves) <= line / 10)


@dataclass(frozen=True)
class NoTerms(Transform):
    """Keeps a feature in its place, so that all folds have the same ones, but gives it no term."""

    name = "no_terms"

    @property
    def terms(self) -> list[Term]:
        return []

    def apply(self, column: Input) -> Floats:
        return np.empty((len(column.codes if isinstance(column, Levels) else column), 0))

    def to_sql(self, column: Sql) -> list[Sql]:
        return []
