"""Regression as a task: encode, select, then fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol

from runner.config.limits import Limits
from runner.core.arrays import Arrays, Floats, Rows
from runner.core.conformal import ConformalInterval
from runner.core.context import Context
from runner.core.lazy import np, pa
from runner.core.memo import Memo
from runner.core.messages import Finding
from runner.core.parallel import in_threads
from runner.core.results import Output, State
from runner.core.wording import listed
from runner.data.cleaned import Cleaned
from runner.tabular.checks.review import Checks
from runner.tabular.design import Design, Matrix
from runner.tabular.designer import Designer, Encoded, in_target_units, on_fitted_scale
from runner.tabular.features import Features
from runner.tabular.importances import importances, shuffled_errors
from runner.tabular.models.base import Fit, RegressionModel
from runner.tabular.saved import SavedRegression, encoding_state
from runner.tabular.selection.base import Selected, Selection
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
    shuffle_seed: int | None
    """The seed of the permutation importances, if the model needs them."""
    chosen: tuple[str, ...] | None
    """The features in use, if a selection or a penalty chose among them."""

    def predict(self, rows: Rows) -> Arrays:
        return {"predicted": self.designer.test(self.encoded, rows).per_row(self._predicted)}

    def review(self, test: Rows) -> Arrays:
        encoder, inputs = self.encoded.encoder, self.designer.inputs
        unseen = encoder.unseen(inputs, test)
        review: Arrays = {
            "unseen": np.array([flags.sum() for flags in unseen.values()], dtype=np.int64),
            "text_columns": np.array(list(unseen), dtype=str),
            "chosen": np.array(self.chosen or (), dtype=str),
        }
        if self.shuffle_seed is None:
            return review
        data = inputs, self.designer.target, test, self.design.rows
        return review | shuffled_errors(self._predicted, encoder, *data, self.shuffle_seed)

    def _predicted(self, X: Matrix) -> Floats:
        fitted = self.fit.predict(X if self.selected is None else X[:, self.selected.positions])
        return in_target_units(fitted, self.designer.features.target_transform)


class RegressionTask:
    name: ClassVar[str] = "regression"
    scores_train: ClassVar[bool] = True

    def __init__(self, data: Cleaned, limits: Limits, reserved: tuple[str, ...]) -> None:
        self.target: Floats = data.frame[data.dataset.target].to_numpy()
        self._data, self._limits, self._reserved = data, limits, reserved
        self._memo = Memo()

    def plan(self, recipe: Recipe, rows: Rows, fits: int, context: Context) -> Mapping[str, str]:
        designer = self._designer(recipe)
        recipe.model.check_data(self._data)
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
        shuffle_seed = context.seed if recipe.model.needs_importances else None
        chosen = recipe.model.chosen(fit, design)
        if chosen is None and selected is not None:
            chosen = design.features
        return FittedRegression(designer, encoded, selected, design, fit, shuffle_seed, chosen)

    def baseline(self, train: Rows, rows: Rows) -> Floats:
        return np.full(len(rows), self.target[train].mean())

    def leave_one_out(self, recipe: Recipe, context: Context) -> Arrays | None:
        designer, features = self._designer(recipe), recipe.features
        rows = np.arange(len(self.target))
        # A selection, or a value that fills gaps, would be learnt from the left-out row too.
        if recipe.selection.name != "none" or (
            any(designer.gaps.values()) and features.impute != "zero"
        ):
            return None
        closed = recipe.model.leave_one_out(designer.train(rows).design, features.scale != "none")
        if closed is None:
            return None
        predicted = in_target_units(closed, features.target_transform)

        def refitted(row: int) -> float:
            fitted = self.fit(recipe, np.delete(rows, row), context.alone())
            return fitted.predict(rows[row : row + 1])["predicted"][0]

        apart = np.flatnonzero(np.isnan(predicted) | designer.alone_in_a_level())
        predicted[apart] = list(in_threads(refitted, apart.tolist(), context.jobs))
        if not np.isfinite(predicted).all():
            return None  # The ordinary loop reports it.
        baseline = (self.target.sum() - self.target) / (len(rows) - 1)
        return {"predicted": predicted, "baseline": baseline}

    def describe(
        self, recipe: Recipe, fitted: FittedRegression, evaluation: Evaluation, context: Context
    ) -> Output:
        checks = self._memo.get(
            (recipe.features, "checks"),
            lambda: Checks(
                self._data, fitted.designer.inputs, fitted.designer.gaps, self._reserved
            ),
        )
        output = Output(findings=checks.findings(fitted.design, evaluation))
        output |= _encoding_summary(fitted, evaluation)
        if fitted.selected is not None:
            output |= fitted.selected.output
        output |= _stability(fitted, evaluation)
        if recipe.model.needs_importances and fitted.designer.inputs:
            names = list(fitted.designer.inputs)
            output |= importances(names, evaluation.reviews, _repeats(evaluation))
        described = fitted.fit.describe(fitted.design, context)
        return output | (_optimistic(described) if _was_chosen(fitted, evaluation) else described)

    def save(self, recipe: Recipe, fitted: FittedRegression, evaluation: Evaluation) -> State:
        encoded, selected = fitted.encoded, fitted.selected
        return {
            "encoding": encoded.design.shared(
                "state", lambda: encoding_state(fitted.designer, encoded)
            ),
            "positions": selected.positions if selected else np.arange(len(encoded.design.terms)),
            "fit": fitted.fit.state(),
            "interval": self._interval(fitted, evaluation),
        }

    @staticmethod
    def restore(state: State, trust: bool) -> SavedModel:
        return SavedRegression.restore(state, trust)

    def _interval(self, fitted: FittedRegression, evaluation: Evaluation) -> State:
        if not _was_chosen(fitted, evaluation) and (
            exact := fitted.fit.exact_interval(fitted.design)
        ):
            return {"kind": "exact", **exact}
        actual, predicted = (
            on_fitted_scale(values, fitted.designer.features.target_transform)
            for values in (self.target[evaluation.rows], evaluation.predictions["predicted"])
        )
        conformal = ConformalInterval.of(actual - predicted, _repeats(evaluation))
        return {"kind": "conformal", **vars(conformal)}

    def _designer(self, recipe: Recipe) -> Designer:
        return self._memo.get(
            recipe.features,
            lambda: Designer(recipe.features, self._data, self._reserved, self._limits, self._memo),
        )


def _repeats(evaluation: Evaluation) -> int:
    return evaluation.folds[-1].repeat + 1 if evaluation.folds else 1


def _was_chosen(fitted: FittedRegression, evaluation: Evaluation) -> bool:
    """Whether the training rows had a say in the model's form, which its theory leaves out."""
    return fitted.selected is not None or evaluation.tuned


def _optimistic(described: Output) -> Output:
    """Mark the p-values of a least-squares fit, the only kind that has any."""
    if "fit" not in described.tables:
        return described
    table = dict(described.tables["coefficients"])
    marks = np.where(np.isnan(table["p_value"]), "", "optimistic")
    notes = zip(table["note"].to_pylist(), marks.tolist(), strict=True)
    table["note"] = pa.array(["; ".join(filter(None, both)) or None for both in notes], "string")
    message = (
        "The terms were chosen on the rows that then tested them, so the p-values, F and the "
        "coefficients' intervals are optimistic. Judge the model by its test score, and test a "
        "term on new data."
    )
    return described | Output(
        {"coefficients": table}, [Finding("optimistic_p_values", "{text}", text=message)]
    )


def _encoding_summary(fitted: FittedRegression, evaluation: Evaluation) -> Output:
    columns = fitted.designer.columns
    summary = {
        "Features": f"{len(columns.kinds):,} columns as {len(fitted.encoded.encoder.terms):,} terms"
    }
    if columns.log1p:
        summary["Features"] += f"; log1p of {listed(columns.log1p)}"
    if gaps := Counter({name: count for name, count in fitted.designer.gaps.items() if count}):
        counts = listed((f"{count:,} in {name}" for name, count in gaps.most_common()), most=3)
        summary["Gaps"] = f"filled by features.impute={fitted.designer.features.impute}: {counts}"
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
    if fitted.chosen is None or not evaluation.reviews:
        return Output()
    times = Counter(name for review in evaluation.reviews for name in review["chosen"].tolist())
    features, kept = fitted.encoded.design.features, set(fitted.chosen)
    folds = len(evaluation.reviews)
    table = {
        "feature": features,
        "folds": [times[name] for name in features],
        "share": [times[name] / folds for name in features],
        "chosen": [name in kept for name in features],
    }
    counts = listed((f"{name} {count}" for name, count in times.most_common()), most=12)
    summary = f"times chosen in {folds:,} outer folds: {counts or 'no feature, ever'}"
    return Output({"stability": table}, summary={"Stability": summary} if folds > 1 else {})
