"""`predict --top`: the rows with the highest predictions, and the reasons for each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.execution.serving.batches import Scored, Scoring
from foldwise.execution.serving.predict import Predictor, renamed_clashes
from foldwise.tabular.explain.highest_risk import main_reasons
from foldwise.tabular.explain.rows import START, explained_rows
from foldwise.tabular.saved import SavedTabular

_EXPLAINED_CELLS = 200_000
"""The most rows times columns that are explained at once."""


class Candidates(NamedTuple):
    """Rows that may make the list. All are indexed by `row`, and in the order of the list."""

    table: pd.DataFrame
    frame: pd.DataFrame
    scores: pd.Series


def call_list(
    predictor: Predictor,
    source: Path | pd.DataFrame,
    count: int,
    level: float,
    arguments: Sequence[str],
) -> pd.DataFrame:
    """The `count` highest rows of `source`."""
    scoring = Scoring.of(predictor, arguments, level)
    calls = CallList(scoring.predictor, count)
    return scoring.over(source, calls.candidates, calls.of)


@dataclass(frozen=True)
class CallList:
    """Keeps the `count` highest rows of each batch, and then of them all."""

    predictor: Predictor
    count: int

    def __post_init__(self) -> None:
        if self.count < 1:
            raise InputError(f"--top is {self.count}, but it counts rows. Give 1 or more.")

    def candidates(self, batch: Scored) -> Candidates:
        frame = batch.new.frame[self.predictor.model.columns]
        scores = pd.Series(self.predictor.target.priorities(batch.columns), frame.index)
        return self._highest(Candidates(batch.table.set_axis(frame.index), frame, scores))

    def of(self, batches: Iterator[Candidates]) -> pd.DataFrame:
        """The list: `row`, the columns of a prediction, and `reasons`."""
        best = next(batches)
        for more in batches:
            best = self._highest(Candidates(*map(pd.concat, zip(best, more, strict=True))))
        table = renamed_clashes(best.table, ["row", "reasons"])
        if isinstance(model := self.predictor.model, SavedTabular) and model.background is not None:
            table = table.assign(reasons=pd.array(self._reasons(model, best), "str"))
        return table.reset_index()

    def _highest(self, rows: Candidates) -> Candidates:
        """Ties go to the earlier row. A row with no prediction is never listed."""
        scores = rows.scores.to_numpy(float)
        order = np.argsort(-scores, kind="stable")[: min(self.count, rows.scores.count())]
        return Candidates(*(part.iloc[order] for part in rows))

    def _reasons(self, model: SavedTabular, rows: Candidates) -> list[str]:
        step, texts = max(_EXPLAINED_CELLS // (rows.frame.shape[1] + 1), 1), []
        for start in range(0, len(rows.frame), step):
            frame, labels = rows.frame.iloc[start : start + step], model.target.labels
            parts = explained_rows(model, frame, [])
            if len(labels) > 2:
                table = rows.table.iloc[start : start + step]
                likeliest = np.array(labels)[model.target.estimates(table).argmax(axis=1)]
                parts = parts[parts["class"] == likeliest[parts["row"] - 1]]
            parts = parts[parts["feature"] != START]
            shape = len(frame), len(parts) // len(frame)
            names = parts["feature"] + (" = " + _rounded(parts["value"])).fillna("")
            sizes = parts["contribution"].to_numpy().reshape(shape)
            for own, amounts in zip(names.to_numpy(object).reshape(shape), sizes, strict=True):
                texts.append(
                    "; ".join(f"{own[i]} ({amounts[i]:+.3g})" for i in main_reasons(amounts))
                )
        return texts


def _rounded(values: pd.Series) -> pd.Series:
    """Shorten the numbers that have over six decimals, such as computed means, to six digits."""
    return values.str.replace(r"^-?\d+\.\d{7,}$", lambda own: f"{float(own[0]):g}", regex=True)
