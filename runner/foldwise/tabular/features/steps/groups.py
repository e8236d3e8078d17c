"""Columns whose levels a model handles itself, as fixed or random effects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats
from foldwise.core.columns import resolve
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Term
from foldwise.tabular.features.columns import Levels
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.steps.levels import OneHot


class NumberGroups(FeatureStep):
    """It has no name and no key in `features`, since it is the model that names its columns."""

    position = 22

    groups: Columns = ()

    def fit(self, training: TrainingSet) -> Iterator[GroupNumbers]:
        for name in dict.fromkeys(resolve(self.groups, training.inputs, "model")):
            column = training.levels(name)
            seen = np.flatnonzero(np.bincount(column.codes)).tolist()
            yield GroupNumbers(name, [column.labels[code] for code in seen])

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport:
        """The numbers shift without a level's only row, but they are just labels."""
        return LeaveOneOutSupport()


@dataclass(frozen=True)
class GroupNumbers(OneHot):
    """One term, however many levels there are: the level's number, or -1 for a new one."""

    name = "group_numbers"
    outcome = "it gets the prediction for an average one"

    @property
    def terms(self) -> list[Term]:
        return [Term(self.column, self.column, is_group=True)]

    def apply(self, column: Levels) -> Floats:
        """As a block, so that no later step takes it for a column of amounts."""
        return np.maximum(self.positions(column), -1.0)[:, None]
