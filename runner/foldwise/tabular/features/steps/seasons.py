"""Leaving out the seasons that a training set is too short to show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Term
from foldwise.tabular.features.columns import Levels
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.time_parts import CYCLE_DAYS, covers_cycle
from foldwise.tabular.features.transform import Transform


class DropShortSeasons(FeatureStep):
    """The early folds of a time split may not have seen a cycle twice, although the table has.

    The design builder adds this step, not `features`.
    """

    position = 0

    time: str = ""

    def fit(self, training: TrainingSet) -> Iterator[NoTerms]:
        days = float(np.ptp(training.numbers(f"{self.time}.elapsed")))
        for season in CYCLE_DAYS:
            name = f"{self.time}.{season}"
            if name in training.inputs and not covers_cycle(days, season):
                yield NoTerms(name)

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport:
        return LeaveOneOutSupport()


@dataclass(frozen=True)
class NoTerms(Transform):
    """Keeps a feature in its place, so that all folds have the same ones, but gives it no term."""

    name = "no_terms"

    @property
    def terms(self) -> list[Term]:
        return []

    def apply(self, column: Levels) -> Floats:
        return np.empty((len(column.codes), 0))
