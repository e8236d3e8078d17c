"""One-hot encoding of text columns."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from foldwise.config.settings import Columns
from foldwise.core.arrays import Integers
from foldwise.core.columns import matching, normalise_name, present, resolve
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Note
from foldwise.core.sql.values import Sql
from foldwise.core.wording import suggestion
from foldwise.tabular.design.base import Term
from foldwise.tabular.design.encoded import UNSEEN
from foldwise.tabular.features.columns import Indicators, Levels, TermValues
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.transform import Transform
from foldwise.tabular.sql.terms import SqlLevels


class EncodeLevels(FeatureStep):
    name, position = "levels", 40

    reference: Columns = ()
    """The levels that a table of coefficients measures the others against, such as `[sex=male]`.
    By default, the first in sorted order."""
    unseen: Literal["average", "reference"] = "average"
    """What a level that training lacked is taken as: the average over the column's levels, or the
    reference level. `reference` is for following a published recipe: every model then gets the
    terms of the table of coefficients, so results depend on the names of the levels."""

    def check_columns(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> None:
        named = [name for name, _ in self._references]
        for name in resolve(named, frame.columns, "features.reference"):
            # A sweep over specifications may leave the column out of some.
            if kinds.get(name, "text") != "text":
                fix = Fix.adding("features.categorical", [name])
                raise InputError(
                    f"features.reference names '{name}', which does not hold levels. If its "
                    f"numbers are codes, set {fix}.",
                    fix,
                )

    def fit(self, training: TrainingSet) -> list[OneHot]:
        encodings = [self._encoding(name, training) for name in training.level_columns]
        if widest := max(encodings, key=lambda encoding: len(encoding.levels), default=None):
            count = len(training.number_columns) + sum(len(e.levels) - 1 for e in encodings)
            fix = f"Drop '{widest.column}', which has {len(widest.levels):,} levels"
            training.check_term_count(count, fix)
        return encodings

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport:
        """Leaving out a level's only row changes the terms, so such a row is refitted."""
        columns = (training.levels(name).codes for name in training.level_columns)
        return LeaveOneOutSupport(
            refit=np.any([np.bincount(codes)[codes] == 1 for codes in columns], axis=0)
        )

    def _encoding(self, name: str, training: TrainingSet) -> OneHot:
        column = training.levels(name)
        totals, places = np.bincount(column.codes, training.weights), self._listing(name, column)
        seen = np.flatnonzero(totals)
        if self.unseen == "reference":
            return OneHot(name, [column.labels[code] for code in seen[places[seen].argsort()]])
        # An unpenalised fit measures the levels against the last one. That is more accurate if it
        # is a common level, as the first to appear tends to be.
        seen = seen[::-1]
        levels, shares = [column.labels[code] for code in seen], totals[seen] / totals.sum()
        return AllLevels(name, levels, places[seen].tolist(), shares.tolist())

    def _listing(self, name: str, column: Levels) -> Integers:
        """Each level's place in a table of coefficients. The lowest seen is the reference."""
        places = np.array(column.places)
        for level in (level for typed, level in self._references if present([typed], [name])):
            if not (found := matching([level], column.labels)[level]):
                raise InputError(
                    f"features.reference: '{name}' has no level '{level}'. "
                    + suggestion(level, column.labels[:-1])
                )
            places[column.labels.index(found[0])] = -1
        return places

    @property
    def _references(self) -> list[tuple[str, str]]:
        pairs = [
            (name.strip(), level.strip())
            for name, _, level in (t.partition("=") for t in self.reference)
        ]
        if not all(level for _, level in pairs) or len({normalise_name(n) for n, _ in pairs}) < len(
            pairs
        ):
            raise InputError(
                "features.reference takes one COLUMN=LEVEL for each column, such as [sex=male]."
            )
        return pairs


@dataclass(frozen=True)
class OneHot(Transform):
    """Dummy coding: a term for each level but the first. An unseen level is treated as the
    first."""

    name = "one_hot"
    outcome: ClassVar[str] = "it is taken as {first}"

    levels: list[str]
    """The levels seen in training."""

    @property
    def reference(self) -> str:
        """The level that a table of coefficients leaves out."""
        return self.levels[0]

    @property
    def terms(self) -> list[Term]:
        return [Term(f"{self.column}={level}", self.column, True) for level in self.levels[1:]]

    def apply(self, column: Levels) -> TermValues:
        return Indicators(np.maximum(self.positions(column), 0) - 1, len(self.levels) - 1)

    def to_sql(self, column: Sql) -> list[Sql]:
        levels = SqlLevels.of(column, self.levels, self.column)
        return [levels.indicator(code) for code in range(1, len(self.levels))]

    def notes(self, column: Levels) -> Iterator[Note]:
        unseen = self.positions(column) == UNSEEN
        yield Note(
            "unseen_level",
            unseen,
            "{column}={level} was not seen in training, so " + self.outcome,
            column=self.column,
            level=np.array(column.labels, object)[column.codes[unseen]],
            first=self.levels[0],
        )

    def positions(self, column: Levels) -> Integers:
        """Each row's position in `levels`, or `UNSEEN`."""
        first, others = column.labels[: len(self.levels)], column.labels[len(self.levels) :]
        # As for all the rows of a table. New rows may have a level twice, from two spellings.
        if first == self.levels and set(others).isdisjoint(first):
            return np.where(column.codes < len(self.levels), column.codes, UNSEEN)
        if not len(column.codes):
            return column.codes
        known = dict(zip(self.levels, itertools.count(), strict=False))
        positions = map(known.get, column.labels, itertools.repeat(UNSEEN))
        return np.fromiter(positions, np.intp, len(column.labels)).take(column.codes)


@dataclass(frozen=True)
class AllLevels(OneHot):
    """A term for every level, in an order that does not depend on their names.

    A row with an unseen level gets the levels' training shares, so a linear model predicts their
    weighted average.
    """

    name = "all_levels"
    outcome = "it gets the average over the levels"

    places: list[int]
    """Each level's `Term.place`."""
    shares: list[float] = field(compare=False)
    """Each level's weighted share of the training rows. Comparisons ignore it, since it affects
    only unseen levels."""

    @property
    def reference(self) -> str:
        return self.levels[int(np.argmin(self.places))]

    @property
    def terms(self) -> list[Term]:
        first, column = min(self.places), self.column
        return [
            Term(f"{column}={level}", column, True, False, place, place == first)
            for level, place in zip(self.levels, self.places, strict=True)
            if len(self.levels) > 1
        ]

    @property
    def level_shares(self) -> tuple[list[str], list[float]]:
        return self.levels, self.shares

    def apply(self, column: Levels) -> Indicators:
        if len(self.levels) == 1:
            return Indicators(np.full(len(column.codes), -1), 0)
        return Indicators(self.positions(column), len(self.levels), np.array(self.shares))

    def to_sql(self, column: Sql) -> list[Sql]:
        levels = SqlLevels.of(column, self.levels, self.column)
        return [levels.indicator(*pair) for pair in enumerate(self.shares) if len(self.levels) > 1]


@dataclass(frozen=True)
class KnownLevelsOnly(OneHot):
    """One-hot encoding without the levels' shares, so a row of a new level gets no prediction."""

    name = "known_levels_only"
    outcome = "this model, saved by release 0.1, has no prediction for it. Run the experiment again"

    def apply(self, column: Levels) -> Indicators:
        positions, width = self.positions(column), len(self.levels) - 1
        terms = np.where(positions == UNSEEN, UNSEEN, positions - 1)
        return Indicators(terms, width, np.full(width, np.nan))

    def to_sql(self, column: Sql) -> list[Sql]:
        if len(self.levels) > 1:
            (SqlLevels.of(column, self.levels, self.column).codes >= 0).required()
        return super().to_sql(column)
