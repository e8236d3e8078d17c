"""A stored regression model, which predicts for new rows."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from runner.core.arrays import Flags, Floats, Integers
from runner.core.conformal import ConformalInterval
from runner.core.errors import InputError
from runner.core.lazy import np, pd
from runner.core.results import State
from runner.tabular.designer import Designer, Encoded, in_target_units
from runner.tabular.encoding import Encoder, LevelCoder, NumberCoder, fill_value
from runner.tabular.estimators.foreign import load_estimator
from runner.tabular.estimators.trees import Trees
from runner.tabular.features import FeatureColumns, Inputs, Levels
from runner.tabular.intervals import ExactInterval, restore_interval
from runner.tabular.models.base import Fit, LinearFit
from runner.tabular.models.mean import ConstantFit

_FILL_SAMPLE = 200_000


def encoding_state(designer: Designer, encoded: Encoded) -> State:
    """All that turns cleaned columns into terms, with the range of each numeric input."""
    encoder, rows, features = encoded.encoder, encoded.design.rows, designer.features
    inputs = []
    for name, coder in encoder.coders.items():
        entry = {"name": name, **vars(coder)}
        if isinstance(coder, NumberCoder):
            column: Any = designer.inputs[name]
            values = column if len(rows) == len(column) else column[rows]
            entry["range"] = [np.fmin.reduce(values), np.fmax.reduce(values)]
            # A column with no gap has not needed a fill yet, but new rows may.
            if math.isnan(coder.fill) and features.impute != "none":
                entry["fill"] = fill_value(features, values[:: -(-len(rows) // _FILL_SAMPLE)])
        inputs.append(entry)
    return {
        "columns": list(designer.columns.kinds.items()),
        "date_parts": designer.columns.date_parts,
        "inputs": inputs,
        "degree": encoder.degree,
        "interactions": encoder.interactions,
        "target_transform": features.target_transform,
    }


@dataclass(frozen=True)
class SavedRegression:
    sources: FeatureColumns
    """Only the columns that the model's terms are made from."""
    encoder: Encoder
    positions: Integers
    """Which of the encoder's terms the model has."""
    ranges: dict[str, list[float]]
    transform: str
    fit: Fit
    interval: ExactInterval | ConformalInterval

    @classmethod
    def restore(cls, state: State, trust: bool) -> SavedRegression:
        encoding, positions = state["encoding"], np.asarray(state["positions"], np.intp)
        entries, parts = encoding["inputs"], encoding["date_parts"]
        coders = {entry["name"]: _coder(entry) for entry in entries}
        encoder = Encoder(coders, encoding["degree"], encoding["interactions"])
        every = FeatureColumns(dict(encoding["columns"]), [], parts, [])
        used = encoder.inputs_of(positions)
        kinds = {c: kind for c, kind in every.kinds.items() if used & set(every.input_names(c))}
        return cls(
            replace(every, kinds=kinds),
            encoder,
            positions,
            {entry["name"]: entry["range"] for entry in entries if "range" in entry},
            encoding["target_transform"],
            _restored_fit(state["fit"], trust),
            restore_interval(state["interval"]),
        )

    @property
    def columns(self) -> list[str]:
        return list(self.sources.kinds)

    def predict(self, frame: pd.DataFrame, level: float) -> pd.DataFrame:
        used = self.encoder.inputs_of(self.positions)
        given = {n: self._respelt(n, c) for n, c in self.sources.read(frame).items() if n in used}
        notes, usable = np.full(len(frame), "", object), np.ones(len(frame), bool)
        for rows, note, is_fatal in self._doubts(given, len(frame)):
            notes[rows] += "; " + note
            usable &= ~(rows & is_fatal)
        centres, margins = np.full((2, len(frame)), np.nan)
        if (kept := np.flatnonzero(usable)).size:
            X = self.encoder.matrix(self._blanks(len(frame)) | given, kept)
            X = X if len(self.positions) == X.shape[1] else X[:, self.positions]
            centres[kept], margins[kept] = self.fit.predict(X), self.interval.margins(X, level)
        notes[usable & np.isnan(margins)] += "; " + self.interval.why_empty(level)
        bounds = {"predicted": centres, "lower": centres - margins, "upper": centres + margins}
        table = {name: in_target_units(values, self.transform) for name, values in bounds.items()}
        note = pd.Series(notes, frame.index, dtype="str").str.removeprefix("; ")
        return pd.DataFrame(table | {"note": note}, frame.index)

    def _respelt(self, name: str, column: Floats | Levels) -> Floats | Levels:
        """Take a new level as the one known level that it matches but for letter case."""
        coder = self.encoder.coders[name]
        if not (isinstance(column, Levels) and isinstance(coder, LevelCoder)):
            return column
        spellings = Counter(level.casefold() for level in coder.levels)
        known = {
            level.casefold(): level for level in coder.levels if spellings[level.casefold()] == 1
        }
        return column._replace(labels=[known.get(text.casefold(), text) for text in column.labels])

    def _doubts(self, inputs: Inputs, count: int) -> Iterator[tuple[Flags, Any, bool]]:
        """Rows, their note or notes, and whether they cannot be predicted."""
        for name, column in inputs.items():
            coder: Any = self.encoder.coders[name]
            if isinstance(column, Levels):
                rows = coder.positions(column, np.arange(count)) < 0
                ending = f" was not seen in training, so it is taken as {coder.levels[0]}"
                labels = np.array(column.labels, object)[column.codes[rows]]
                yield rows, f"{name}=" + labels + ending, False
                continue
            if math.isnan(coder.fill):
                yield np.isnan(column), f"{name} is missing, and features.impute=none", True
            else:
                yield (
                    np.isnan(column),
                    f"{name} is missing, so {coder.fill:g} is used",
                    False,
                )
            if coder.log1p:
                yield column <= -1, f"{name} is -1 or less, so it has no log1p", True
            low, high = self.ranges[name]
            note = f"{name} is outside the training range of {low:g} to {high:g}"
            yield (column < low) | (column > high), note, False

    def _blanks(self, count: int) -> Inputs:
        """Stand-ins for the inputs whose terms a selection left out."""
        zeros, codes = np.zeros(count), np.zeros(count, np.int32)
        return {
            name: Levels(codes, coder.levels) if isinstance(coder, LevelCoder) else zeros
            for name, coder in self.encoder.coders.items()
        }


def _coder(entry: State) -> NumberCoder | LevelCoder:
    if "levels" in entry:
        return LevelCoder(entry["levels"])
    return NumberCoder(entry["fill"], entry["log1p"], entry["centre"], entry["spread"])


def _restored_fit(state: State, trust: bool) -> Fit:
    kind, fields = state["kind"], {key: value for key, value in state.items() if key != "kind"}
    if kind == "skops":
        return load_estimator(**fields, trust=trust)
    if kind == "unsaved":
        raise InputError(
            f"This run's estimator could not be stored without a pickle ({fields['reason']}). To "
            "score new rows with it, run the experiment with dataset.test_path."
        )
    return {"linear": LinearFit, "constant": ConstantFit, "trees": Trees}[kind](**fields)
