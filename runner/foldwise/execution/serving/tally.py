"""What is kept of a scored file, in bounded memory: counts, and samples of its rows."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from foldwise.core.columns import present
from foldwise.core.lazy import np, pd
from foldwise.core.messages import rows_per_kind
from foldwise.execution.monitoring.reference import RowRoles
from foldwise.execution.serving.batches import Scored
from foldwise.execution.serving.predict import Predictor

MOST_OUTCOMES, MOST_COMPARED = 500_000, 50_000
"""The most rows that are kept for the scores, and for the comparison with the training rows."""
_MOST_CELLS = 3_000_000


class RowSample:
    """Up to `most` rows, chosen by hashing their numbers, so the batches make no difference."""

    def __init__(self, most: int) -> None:
        self._most, self._highest = most, np.iinfo(np.uint64).max
        self._parts: list[pd.DataFrame] = []
        self.total = 0
        """How many rows were offered."""

    def add(self, rows: pd.DataFrame) -> None:
        self.total += len(rows)
        self._parts.append(rows[_priorities(rows) <= self._highest])
        if sum(map(len, self._parts)) > 1.5 * self._most:
            self._parts = [self.rows]

    @property
    def rows(self) -> pd.DataFrame:
        """The sample, in the order of the file."""
        rows = pd.concat(self._parts) if self._parts else pd.DataFrame()
        if len(rows) <= self._most:
            return rows
        priorities = _priorities(rows)
        self._highest = int(np.partition(priorities, self._most - 1)[self._most - 1])
        return rows[priorities <= self._highest]


def _priorities(rows: pd.DataFrame) -> np.ndarray:
    return np.asarray(pd.util.hash_array(rows.index.to_numpy(np.int64)))


class Facts(NamedTuple):
    """One batch's part in a `Tally`."""

    rows: int
    noted: int
    kinds: Counter[str]
    inputs: pd.DataFrame
    predictions: pd.DataFrame
    outcomes: pd.DataFrame | None
    places: pd.DataFrame
    unscored: int


@dataclass(frozen=True)
class Observer:
    """Takes the `Facts` from a batch."""

    predictor: Predictor
    roles: RowRoles
    period_column: str | None = None
    """A column of the input or of the cleaned rows, to keep with the outcomes as `time`."""
    skipped: int = 0
    """How many rows at the start of the file are neither compared nor scored."""

    def __call__(self, batch: Scored) -> Facts:
        frame, predictor = batch.new.frame, self.predictor
        predictions = pd.DataFrame(batch.columns, frame.index, copy=False)
        predictions = predictions.filter(predictor.target.columns)
        # The training rows were all predictable, and none was dropped by a rule.
        is_comparable = predictions.notna().all(axis=1).to_numpy(copy=True)
        is_new = np.asarray(frame.index) > self.skipped
        is_comparable &= is_new
        for note in (note for note in batch.notes if note.kind == "cleaning_would_drop"):
            is_comparable[note.rows] = False
        if (outcomes := predictor.outcomes(frame, batch.columns)) is not None:
            at = np.asarray(outcomes.index) - frame.index[0]
            outcomes["is_comparable"] = is_comparable[at]
            if (groups := self.roles.groups(frame)) is not None:
                outcomes["group"] = groups[at]
            for source in (batch.new.original, frame) if self.period_column else ():
                for name in present([str(self.period_column)], map(str, source.columns)):
                    outcomes["time"] = source[name].array.take(at)
            outcomes = outcomes if is_new[0] else outcomes[is_new[at]]
        inputs = frame.filter(dict.fromkeys([*predictor.model.columns, *self.roles.columns]))
        noted = len(np.unique(np.concatenate([np.empty(0, int), *(n.rows for n in batch.notes)])))
        kinds = rows_per_kind(batch.notes)
        compared = inputs[is_comparable], predictions[is_comparable]
        given = frame[name].notna() & is_new if (name := predictor.target_column) in frame else []
        unscored = int(np.sum(given)) - (0 if outcomes is None else len(outcomes))
        places = predictor.known_places(frame)
        return Facts(len(frame), noted, kinds, *compared, outcomes, places, unscored)


@dataclass
class Tally:
    """The `Facts` of a whole file."""

    inputs: RowSample
    """The cleaned columns that the model reads, for the rows that resemble training rows."""
    predictions: RowSample
    """Those of the same rows."""
    outcomes: RowSample
    rows: int = 0
    noted: int = 0
    """How many rows have a note."""
    kinds: Counter[str] = field(default_factory=Counter)
    """How many rows have a note of each kind."""
    places: pd.DataFrame = field(default_factory=lambda: pd.DataFrame())
    """The predictor's `known_places`."""
    unscored: int = 0
    """How many rows have a target, but no outcome that can be scored."""

    @classmethod
    def empty(cls, predictor: Predictor) -> Tally:
        outputs = len(predictor.target.columns) + 1
        compared = min(MOST_COMPARED, _MOST_CELLS // (len(predictor.model.columns) + outputs))
        outcomes = min(MOST_OUTCOMES, _MOST_CELLS // outputs)
        return cls(RowSample(compared), RowSample(compared), RowSample(outcomes))

    def add(self, facts: Facts) -> None:
        self.rows += facts.rows
        self.noted += facts.noted
        self.kinds += facts.kinds
        self.unscored += facts.unscored
        if len(facts.places):
            self.places = pd.concat([self.places, facts.places])
        self.inputs.add(facts.inputs)
        self.predictions.add(facts.predictions)
        if facts.outcomes is not None:
            self.outcomes.add(facts.outcomes)
