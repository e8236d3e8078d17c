"""Regression as a task: encode, select, then fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol

from runner.arrays import Arrays, Floats, Rows
from runner.config.limits import Limits
from runner.context import Context
from runner.data.cleaned import Cleaned
from runner.errors import listed
from runner.lazy import np
from runner.memo import Memo
from runner.regression.checks.review import Checks
from runner.regression.design import Design
from runner.regression.designer import Designer, Encoded, in_target_units
from runner.regression.features import Features
from runner.regression.models.base import Fit, RegressionModel
from runner.regression.selection.base import Selected, Selection
from runner.results import Output, State
from runner.task import Evaluation, SavedModel


class Recipe(Protocol):
    features: Features
    selection: Selection
    model: RegressionModel


@dataclass(frozen=True)
class FittedRegression:
    designer: Designer
    encoded: Encoded
    selected: Selected | None
    design: Design
    """The training rows, with the selected terms only."""
    fit: Fit

    def design_of(self, rows: Rows) -> Design:
        design = self.designer.test(self.encoded, rows)
        return design if self.selected is None else design.take(self.selected.positions)

    def predict(self, rows: Rows) -> Arrays:
        X = self.designer.test(self.encoded, rows).X
        fitted = self.fit.predict(X if self.selected is None else X[:, self.selected.positions])
        return {"predicted": in_target_units(fitted, self.designer.features.target_transform)}

    def review(self, test: Rows) -> Arrays:
        unseen = self.encoded.encoder.unseen(self.designer.inputs, test)
        return {
            "unseen": np.array([flags.sum() for flags in unseen.values()], dtype=np.int64),
            "text_columns": np.array(list(unseen), dtype=str),
            "chosen": np.array(self.design.features if self.selected else (), dtype=str),
        }


class RegressionTask:
    name: ClassVar[str] = "regression"
    scores_train: ClassVar[bool] = True

    def __init__(self, data: Cleaned, limits: Limits, reserved: tuple[str, ...]) -> None:
        self.target: Floats = data.frame[data.dataset.target].to_numpy()
        self._data, self._limits, self._reserved = data, limits, reserved
        self._memo = Memo()

    def plan(self, recipe: Recipe, rows: Rows, fits: int, context: Context) -> Mapping[str, str]:
        designer = self._designer(recipe)
        terms = self._memo.get(
            (recipe.features, "terms"), lambda: designer.encoder(rows).term_count
        )
        facts = {"Terms": f"{terms:,}"}
        if recipe.selection.name != "none":
            design = designer.train(rows).design
            facts |= recipe.selection.plan(design, recipe.model, fits, context)
        return facts

    def spreads(self, recipe: Recipe) -> bool:
        return recipe.selection.spreads()

    def fit(self, recipe: Recipe, rows: Rows, context: Context) -> FittedRegression:
        designer = self._designer(recipe)
        encoded = designer.train(rows)
        selected = recipe.selection.select(encoded.design, recipe.model, context)
        design = encoded.design if selected is None else encoded.design.take(selected.positions)
        fit = recipe.model.fit(design, context)
        return FittedRegression(designer, encoded, selected, design, fit)

    def baseline(self, train: Rows, rows: Rows) -> Floats:
        return np.full(len(rows), self.target[train].mean())

    def leave_one_out(self, recipe: Recipe, context: Context) -> Arrays | None:
        return None

    def describe(
        self, recipe: Recipe, fitted: FittedRegression, evaluation: Evaluation, context: Context
    ) -> Output:
        checks = self._memo.get(
            (recipe.features, "checks"),
            lambda: Checks(self._data, fitted.designer.inputs, self._reserved),
        )
        output = Output(findings=checks.findings(fitted.design, evaluation))
        output |= _encoding_summary(fitted, evaluation)
        if fitted.selected is not None:
            output |= fitted.selected.output | _stability(fitted, evaluation)
        return output | fitted.fit.describe(fitted.design, context)

    def save(self, recipe: Recipe, fitted: FittedRegression, evaluation: Evaluation) -> State:
        return fitted.fit.state()

    @staticmethod
    def restore(state: State, trust: bool) -> SavedModel:
        raise NotImplementedError

    def _designer(self, recipe: Recipe) -> Designer:
        return self._memo.get(
            recipe.features,
            lambda: Designer(recipe.features, self._data, self._reserved, self._limits, self._memo),
        )


def _encoding_summary(fitted: FittedRegression, evaluation: Evaluation) -> Output:
    columns = fitted.designer.columns
    summary = {
        "Features": f"{len(columns.kinds):,} columns as {len(fitted.encoded.encoder.terms):,} terms"
    }
    if columns.log1p:
        summary["Features"] += f"; log1p of {listed(columns.log1p)}"
    if columns.identifiers:
        summary["Left out"] = (
            f"{listed(columns.identifiers)}: text that identifies rows. To keep such a column, "
            "name it in features.categorical."
        )
    unseen: Counter[str] = Counter()
    for review in evaluation.reviews:
        unseen += Counter(dict(zip(review["text_columns"], review["unseen"].tolist(), strict=True)))
    if unseen:
        counts = listed(f"{count:,} in {name}" for name, count in unseen.most_common())
        summary["Unseen levels"] = f"test rows with a level that training lacked: {counts}"
    return Output(summary=summary)


def _stability(fitted: FittedRegression, evaluation: Evaluation) -> Output:
    """How often each feature was chosen across the outer folds."""
    if not evaluation.reviews:
        return Output()
    times = Counter(name for review in evaluation.reviews for name in review["chosen"].tolist())
    features, kept = fitted.encoded.design.features, set(fitted.design.features)
    table = {
        "feature": features,
        "folds": [times[name] for name in features],
        "share": [times[name] / len(evaluation.reviews) for name in features],
        "chosen": [name in kept for name in features],
    }
    return Output({"stability": table})
