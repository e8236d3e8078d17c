"""A term for each level of a text column."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from runner.core.arrays import Integers
from runner.core.lazy import np
from runner.core.messages import Note
from runner.tabular.design import Term
from runner.tabular.features.columns import Indicators, Levels
from runner.tabular.features.steps.base import Exactness, FeatureStep, TrainingSet
from runner.tabular.features.transform import Transform


class EncodeLevels(FeatureStep):
    name, position = "levels", 40

    def fit(self, training: TrainingSet) -> list[OneHot]:
        encodings = []
        for name in training.level_columns:
            codes, labels = training.levels(name)
            encodings.append(OneHot(name, [labels[c] for c in np.flatnonzero(np.bincount(codes))]))
        if widest := max(encodings, key=lambda encoding: len(encoding.levels), default=None):
            count = len(training.number_columns) + sum(len(e.levels) - 1 for e in encodings)
            fix = f"Drop '{widest.column}', which has {len(widest.levels):,} levels"
            training.check_term_count(count, fix)
        return encodings

    def leave_one_out(self, training: TrainingSet) -> Exactness:
        """Without the only row of a level, a column has other terms."""
        columns = (training.levels(name).codes for name in training.level_columns)
        return Exactness(
            refit=np.any([np.bincount(codes)[codes] == 1 for codes in columns], axis=0)
        )


@dataclass(frozen=True)
class OneHot(Transform):
    name = "one_hot"

    levels: list[str]
    """The levels seen in training. The first is the reference, and has no term."""

    @property
    def terms(self) -> list[Term]:
        return [Term(f"{self.column}={level}", self.column, True) for level in self.levels[1:]]

    def apply(self, column: Levels) -> Indicators:
        return Indicators(self._positions(column) - 1, len(self.levels) - 1)

    def notes(self, column: Levels) -> Iterator[Note]:
        unseen = self._positions(column) < 0
        yield Note(
            "unseen_level",
            unseen,
            "{column}={level} was not seen in training, so it is taken as {reference}",
            column=self.column,
            level=np.array(column.labels, object)[column.codes[unseen]],
            reference=self.levels[0],
        )

    def _positions(self, column: Levels) -> Integers:
        """Each row's position in `levels`, or -1 for a level that training did not have."""
        known = {level: position for position, level in enumerate(self.levels)}
        return np.array([known.get(label, -1) for label in column.labels]).take(column.codes)
