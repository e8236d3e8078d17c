"""Columns whose levels a model handles itself, as fixed or random effects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats
from foldwise.core.columns import resolve
from foldwise.core.lazy import np
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.base import Term
from foldwise.tabular.features.columns import Levels
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.steps.levels import OneHot
from foldwise.tabular.sql.terms import SqlLevels


class NumberGroups(FeatureStep):
    """Numbers the levels of a model's grouping columns. The model adds this step, not
    `features`."""

    position = 22

    groups: Columns = ()

    def fit(self, training: TrainingSet) -> Iterator[GroupNumbers]:
        for name in dict.fromkeys(resolve(self.groups, training.inputs, "model")):
            column = training.levels(name)
            seen = np.flatnonzero(np.bincount(column.codes)).tolist()
            yield GroupNumbers(name, [column.labels[code] for code in seen])

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport:
        """Dropping a level's only row renumbers the others, which does not change the fit."""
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
        """Returns a matrix of one column, so that later steps do not treat it as a number."""
        return np.maximum(self.positions(column), -1.0)[:, None]

    def to_sql(self, column: Sql) -> list[Sql]:
        return [maths.greatest(SqlLevels.of(column, self.levels, self.column).codes, -1)]


@dataclass(frozen=True)
class LevelNumbers(GroupNumbers):
    """The group numbers of a feature, whose levels are listed with the most common first."""

    name = "level_numbers"

    @property
    def terms(self) -> list[Term]:
        return [Term(self.column, self.column, is_group=True, levels=len(self.levels))]
