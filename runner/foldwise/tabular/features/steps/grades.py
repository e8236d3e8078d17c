"""Ordinal encoding of ordered levels, such as Fair, Good and Ideal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from foldwise.config.settings import Columns, Settings
from foldwise.core.arrays import Floats
from foldwise.core.columns import in_known_case, normalise_name, present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Note
from foldwise.core.results import aggregate_line
from foldwise.core.sql.values import Sql
from foldwise.core.wording import listed, nearest
from foldwise.data.values.text import as_text
from foldwise.tabular.features.columns import Levels
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.transform import Transform
from foldwise.tabular.sql.terms import SqlLevels


class LevelOrder(Settings):
    """The order of one column's levels."""

    column: str
    """The column."""
    levels: tuple[str, ...]
    """All its levels, from the lowest to the highest."""

    def check(self, key: str) -> None:
        if not 1 < len(set(self.levels)) == len(self.levels):
            raise InputError(f"{key}.levels needs two or more levels, each listed once.")


class RankGrades(FeatureStep):
    name, position = "grades", 15

    ordered: tuple[LevelOrder, ...] = ()
    """Columns whose levels become 1, 2, 3 and so on: `[{column: cut, levels: [Fair, Good]}]`."""

    @property
    def named_columns(self) -> Mapping[str, Columns]:
        return {"ordered": self.level_columns}

    @property
    def level_columns(self) -> Columns:
        return tuple(order.column for order in self.ordered)

    def check_columns(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> None:
        if len(set(map(normalise_name, self.level_columns))) < len(self.ordered):
            raise InputError("features.ordered names a column twice. Keep one order for each.")
        for order in self.ordered:
            for name in present([order.column], kinds):
                labels = [as_text(value) for value in frame[name].dropna().unique()]
                known = in_known_case(labels, order.levels)
                if lacking := [label for label in known if label not in order.levels]:
                    near = nearest(lacking[0], set(order.levels) - set(known))
                    raise InputError(
                        f"features.ordered: '{name}' also has {listed(map(repr, lacking))}. Add "
                        "each to `levels` in its place, or change it with a `replace` rule."
                        + (f" Is '{near}' misspelt?" if near else "")
                    )

    def fit(self, training: TrainingSet) -> Iterator[Transform]:
        for name, grades, has_gaps in self._graded(training):
            if not training.is_input(name):  # A transformer has taken it.
                continue
            if has_gaps:
                yield _median_grade(name, grades, training)
            yield Rank(name, grades)

    def for_new_rows(self, training: TrainingSet) -> Iterator[Transform]:
        for name, grades, has_gaps in self._graded(training):
            if not has_gaps:
                yield _median_grade(name, grades, training)

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport | None:
        return (
            None
            if any(has_gaps for *_, has_gaps in self._graded(training))
            else LeaveOneOutSupport()
        )

    def summary(self, training: TrainingSet) -> Mapping[str, str]:
        names = [name for name, *_ in self._graded(training)]
        return {"Features": aggregate_line(f"{listed(names)} as ordered grades")} if names else {}

    def _graded(self, training: TrainingSet) -> Iterator[tuple[str, list[str], bool]]:
        """Each ordered column with its levels, and whether any row of the table has a gap."""
        for name, column in training.inputs.items():
            if isinstance(column, Levels):
                stated = (order.levels for order in self.ordered if present([order.column], [name]))
                if grades := list(next(stated, column.grades)):
                    yield name, grades, bool(np.isnan(_ranks(column, grades)).any())


def _ranks(column: Levels, grades: Sequence[str]) -> Floats:
    ranks = {grade: rank for rank, grade in enumerate(grades, 1)}
    by_label = [ranks.get(label, np.nan) for label in in_known_case(column.labels, grades)]
    return np.array(by_label, float).take(column.codes)


def _median_grade(name: str, grades: list[str], training: TrainingSet) -> FillGrade:
    column = training.inputs[name]
    assert isinstance(column, Levels)
    ranks = _ranks(column, grades)[training.rows]
    known = ranks[~np.isnan(ranks)]
    return FillGrade(name, grades, grades[int(np.median(known)) - 1 if len(known) else 0])


@dataclass(frozen=True)
class FillGrade(Transform):
    name = "fill_grade"

    grades: list[str]
    median: str
    """What stands in for a gap, or for a level that has no place in the order."""

    def apply(self, column: Levels) -> Levels:
        labels = in_known_case(column.labels, self.grades)
        return column._replace(
            labels=[one if one in self.grades else self.median for one in labels]
        )

    def to_sql(self, column: Sql) -> Sql:
        levels = SqlLevels.of(column, self.grades, self.column)
        return column.query.case(enumerate(self.grades), self.median, levels.codes)

    def notes(self, column: Levels) -> Iterator[Note]:
        unknown = np.isnan(_ranks(column, self.grades))
        template = "{column}={level} is not one of its ordered levels, so it is taken as {median}"
        levels = np.array(column.labels, object)[column.codes[unknown]]
        yield Note(
            "unseen_level", unknown, template, column=self.column, level=levels, median=self.median
        )


@dataclass(frozen=True)
class Rank(Transform):
    name = "rank"

    grades: list[str]

    def apply(self, column: Levels) -> Floats:
        return _ranks(column, self.grades)

    def to_sql(self, column: Sql) -> Sql:
        ranks = {grade: float(rank) for rank, grade in enumerate(self.grades, 1)}
        return column.query.case(ranks.items(), None, column).named(f"{self.column} rank")
