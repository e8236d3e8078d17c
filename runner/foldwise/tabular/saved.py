"""A stored tabular pipeline, which predicts for new rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from foldwise.core.arrays import Arrays, Floats, Integers, concatenated
from foldwise.core.columns import in_known_case
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Note
from foldwise.core.registry import fields_of
from foldwise.core.results import State
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import FactoredMatrix
from foldwise.tabular.features.columns import Inputs, Levels, input_rows
from foldwise.tabular.features.designs import DesignBuilder, Encoding
from foldwise.tabular.features.encoder import Encoder
from foldwise.tabular.features.inputs import FeatureColumns
from foldwise.tabular.features.steps.levels import OneHot
from foldwise.tabular.features.steps.target_means import TargetMean
from foldwise.tabular.features.target_scale import in_target_units
from foldwise.tabular.features.transform import Transform
from foldwise.tabular.intervals.stored import Intervals
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.prediction import unseen
from foldwise.tabular.prediction.ceiling import HEADROOM, capped
from foldwise.tabular.prediction.decision import DecisionRule
from foldwise.targets.base import Target

_FEW_TERMS = 100
"""A design with up to this many terms is taken to be dense. A wider one is usually sparse."""
_VALUES_AT_ONCE = 1 << 21
"""The stored matrix values in one batch of predictions: 16 MB of floats."""


def encoding_state(builder: DesignBuilder, encoding: Encoding) -> State:
    """The state needed to encode new rows, with the training range of each numeric input."""
    training, ranges = encoding.training, {}
    for name, column in builder.inputs.items():
        # A forecast always lies beyond the training times, so that is not worth a note.
        if not isinstance(column, Levels) and name not in builder.columns.time_inputs:
            values = column if len(training.rows) == len(column) else column[training.rows]
            ranges[name] = [np.fmin.reduce(values), np.fmax.reduce(values)]
    first = [transform for step in builder.steps for transform in step.for_new_rows(training)]
    return {
        "columns": list(builder.columns.kinds.items()),
        "date_parts": builder.columns.date_parts,
        "inputs": list(builder.inputs),
        "ranges": ranges,
        "transforms": [transform.state() for transform in (*first, *training.transforms)],
        "target_transform": builder.features.target_transform,
    }


class NewRows(NamedTuple):
    """New rows after encoding, with the notes that their predictions will carry."""

    inputs: Inputs
    usable: Integers
    """The positions of the rows that can be predicted. `encoded` holds only these."""
    encoded: EncodedRows
    exposure: Floats | None
    notes: list[Note]


@dataclass(frozen=True)
class SavedTabular:
    sources: FeatureColumns
    encoder: Encoder
    """`sources` and `encoder` cover only the columns and features that the model uses."""
    positions: Integers
    """The positions of the model's terms among the encoder's."""
    ranges: dict[str, list[float]]
    target: Target
    rule: DecisionRule
    target_transform: str
    model: FittedModel
    log_shift: float
    intervals: Intervals | None
    background: Floats | None
    """The encoded training rows that explanations compare a new row with, if the run stored any."""
    ceiling: float | None
    """The largest estimate that is allowed, on the fitted scale."""

    @classmethod
    def restore(cls, state: State, target: Target, trust: bool) -> SavedTabular:
        encoding = state["encoding"]
        transforms = (
            Transform.named(stored["kind"]).from_fields(fields_of(stored), trust)
            for stored in encoding["transforms"]
        )
        whole = Encoder.of(encoding["inputs"], transforms)
        terms = {whole.terms[position] for position in state["positions"]}
        encoder = whole.only({term.feature for term in terms})
        columns = FeatureColumns(dict(encoding["columns"]), encoding["date_parts"], [])
        used = encoder.features_by_input.keys()
        kinds = {c: kind for c, kind in columns.kinds.items() if used & columns.input_names(c)}
        return cls(
            replace(columns, kinds=kinds),
            encoder,
            np.flatnonzero([term in terms for term in encoder.terms]),
            {name: bounds for name, bounds in encoding["ranges"].items() if name in used},
            target,
            DecisionRule(**state.get("decision", {})),
            encoding["target_transform"],
            FittedModel.named(state["fit"]["kind"]).from_fields(fields_of(state["fit"]), trust),
            state["log_shift"],
            Intervals.restore(state["interval"]) if target.has_intervals else None,
            state["background"],
            state["ceiling"],
        )

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.sources.kinds, *self.target.further_columns]))

    def encode(self, frame: pd.DataFrame) -> NewRows:
        inputs, rows = self._in_trained_case(self.sources.read(frame)), np.arange(len(frame))
        notes = [*self.encoder.notes(inputs, rows), *self._out_of_range(inputs)]
        encoded = self.encoder.encode(inputs, rows)
        # A transform gives NaN for a row that it cannot encode, and a note says why.
        is_usable = ~np.isnan(encoded.X @ np.ones(len(self.encoder.terms)))
        if (exposure := self.target.exposures(frame)) is not None:
            notes.append(
                Note("no_exposure", ~(exposure >= 0), "the exposure is missing or negative")
            )
            is_usable &= exposure >= 0
        usable = np.flatnonzero(is_usable)
        encoded = encoded if len(usable) == len(rows) else encoded[usable]
        if len(self.positions) < len(self.encoder.terms):
            encoded = encoded.with_terms(self.positions)
        return NewRows(inputs, usable, encoded, exposure, notes)

    def predict(self, frame: pd.DataFrame, level: float) -> tuple[Arrays, list[Note]]:
        parts, notes = [], []
        for rows in np.array_split(np.arange(len(frame)), self._batch_count(frame)):
            with np.errstate(over="ignore", invalid="ignore"):
                columns, own = self._predict_at_once(frame.iloc[rows], level)
            for note in own:
                note.rows = rows[note.rows]
            parts.append(columns)
            notes += own
        return concatenated(parts), notes

    def _batch_count(self, frame: pd.DataFrame) -> int:
        """How many batches to predict in. A row with an unseen level is dense, so it needs more
        memory."""
        terms = len(self.encoder.terms)
        least = 1 + min(terms, _FEW_TERMS) * len(frame) // _VALUES_AT_ONCE
        if terms <= _FEW_TERMS or terms * len(frame) < _VALUES_AT_ONCE:
            return least
        inputs = self._in_trained_case(self.sources.read(frame))
        X = self.encoder.compact_matrix(inputs, np.arange(len(frame)))
        return max(least, 1 + X.size // _VALUES_AT_ONCE if isinstance(X, FactoredMatrix) else 1)

    def _predict_at_once(self, frame: pd.DataFrame, level: float) -> tuple[Arrays, list[Note]]:
        inputs, usable, encoded, exposure, notes = self.encode(frame)
        estimates = self.target.estimates(dict.fromkeys(self.target.columns, np.empty(0)))
        if usable.size:
            estimates = capped(unseen.estimates(self.model, encoded), self.ceiling)
        if self.ceiling is not None:
            template = f"capped at {HEADROOM:,} times the largest training value; check the inputs"
            notes.append(Note("capped", usable[estimates == self.ceiling], template))
        estimates = estimates if exposure is None else estimates * exposure[usable]
        columns = self.target.prediction(
            in_target_units(estimates + self.log_shift, self.target_transform)
        )
        if intervals := self.intervals:
            own = {name: input_rows(column, usable) for name, column in inputs.items()}
            extra = unseen.level_variance(self.model, encoded)
            extra = extra if exposure is None else extra * exposure[usable] ** 2
            margins = intervals.margins(encoded.X, estimates, own, extra, level)
            notes.append(intervals.why_empty(usable[np.isnan(margins)], level))
            if exposure is not None:
                margins = np.where(exposure[usable] == 0, 0, margins)
            for name, bounds in ("lower", estimates - margins), ("upper", estimates + margins):
                columns[name] = intervals.floored(in_target_units(bounds, self.target_transform))
        for name, column in columns.items():
            if column.dtype.kind == "f" and (is_infinite := np.isinf(column)).any():
                columns[name] = np.where(is_infinite, np.nan, column)
                template = "{column} is too large to compute; check the inputs"
                notes.append(Note("too_large", usable[is_infinite], template, column=name))
        table = pd.DataFrame(self.rule.apply(self.target, columns), usable).reindex(
            range(len(frame))
        )
        return {name: column.to_numpy() for name, column in table.items()}, notes

    def _in_trained_case(self, inputs: Inputs) -> Inputs:
        """Map an unseen level to the one known level that differs from it only in letter case."""
        for transform, _ in self.encoder.derivations:
            column = inputs.get(transform.column)
            if isinstance(transform, OneHot | TargetMean) and isinstance(column, Levels):
                labels = in_known_case(column.labels, transform.levels)
                inputs[transform.column] = column._replace(labels=labels)
        return inputs

    def _out_of_range(self, inputs: Inputs) -> Iterator[Note]:
        template = "{column} is outside the training range of {low:g} to {high:g}"
        for name, (low, high) in self.ranges.items():
            values = np.asarray(inputs[name])
            outside = (values < low) | (values > high)
            yield Note("out_of_range", outside, template, column=name, low=low, high=high)
