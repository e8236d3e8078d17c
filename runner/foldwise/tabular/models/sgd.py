"""scikit-learn's stochastic gradient descent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

from foldwise.config.building import FrozenMap
from foldwise.config.settings import Between, Count, NonNegative, Positive
from foldwise.core.context import Context
from foldwise.core.errors import FitError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, sparse
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import counted
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.estimators.fitting import fit_estimator
from foldwise.tabular.glm.fitted import FittedGeneralised
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.linear.standardised import longest_row, standardised
from foldwise.tabular.models.base import FittedLinear, FittedModel, TabularModel
from foldwise.tabular.models.mean import Mean
from foldwise.tabular.planning.shape import Shape
from foldwise.targets.families import OneAgainstRest

_USUAL_STEP = 0.01
"""The default `eta0` of scikit-learn's SGDRegressor."""
_MOST_EPOCHS, _MOST_EPOCHS_OF_CLASSES = 1000, 100_000
"""What `max_iter: auto` means for numbers (scikit-learn's default) and for classes."""
_FIXED = {
    "fit_intercept": True,
    "shuffle": True,
    "power_t": 0.25,
    "n_iter_no_change": 5,
    "early_stopping": False,
    "average": False,
}
"""Stated, so that results do not rest on scikit-learn's defaults."""


class Sgd(TabularModel):
    """SGDRegressor, or SGDClassifier with the log loss, on the standardised terms."""

    name = "sgd"
    is_quick = True
    meaning = "a weighted sum of the features, fitted step by step"
    target_kinds = ("number", "classes")
    always_explained = True
    default_space = FrozenMap({"alpha": "tag(log, interval(1e-6, 10.0))"})
    penalty: Literal["l2", "l1", "elasticnet"] = "l2"
    """The kind of penalty."""
    alpha: NonNegative = 1e-4
    """Its strength."""
    l1_ratio: Annotated[float, Between(0, 1)] = 0.15
    """The lasso's share of the penalty `elasticnet`."""
    learning_rate: Literal["invscaling", "constant", "adaptive"] = "invscaling"
    """How the step shrinks."""
    eta0: Positive | Literal["auto"] = "auto"
    """The first step. `auto` is 0.01, or less if one row could make that diverge."""
    max_iter: Count | Literal["auto"] = "auto"
    """The most epochs. `auto` is 1,000 for numbers. For classes it is 100,000, and running out of
    them is an error."""
    tol: Positive = 1e-5
    """Stop when five epochs lower the loss by less than this share of the target's variance."""

    def memory(self, shape: Shape) -> float:
        return 2 * shape.design_bytes

    def fit(self, design: Design, context: Context) -> FittedModel:
        from sklearn.linear_model import SGDRegressor

        if design.target.class_values:
            return self._fit_classes(design, context)
        scaled = standardised(design)
        if not scaled.c.any():
            return Mean().fit(design, context)
        means, mean_weight = scaled.moments.means, scaled.moments.total / len(design.y)
        safe = min(_USUAL_STEP, 1 / longest_row(design)) / mean_weight
        step = safe if self.eta0 == "auto" else self.eta0
        most = _MOST_EPOCHS if self.max_iter == "auto" else self.max_iter
        settings = vars(self) | {"eta0": step, "tol": self.tol * scaled.variance, "max_iter": most}
        estimator = SGDRegressor("squared_error", **_FIXED, **settings, random_state=context.seed)
        if scaled.by_rows:  # Centring the levels would fill the matrix, and their means are small.
            X = scaled.by_rows.rows.values
        else:
            X = np.subtract(dense(design.X), means[:-1], order="C")
            X /= scaled.scales
        diverged = _diverged(step, safe)
        try:
            b = fit_estimator(estimator, X, design.y - means[-1], design.weights).coef_
        except FitError:
            raise diverged from None
        if not b @ (scaled.correlations @ b) - 2 * scaled.c @ b < scaled.variance:
            raise diverged
        coefficients = scaled.coefficients(b)
        if not scaled.by_rows:
            coefficients[0] += estimator.intercept_[0]
        return FittedSgd(coefficients, _progress(int(estimator.n_iter_), most))

    def _fit_classes(self, design: Design, context: Context) -> FittedModel:
        from sklearn.linear_model import SGDClassifier

        if not design.terms or design.y.min() == design.y.max():
            return Mean().fit(design, context)
        likelihood = Likelihood.of(design, design.target.glm_family())
        matrix, family = likelihood.matrix, likelihood.family
        stack = sparse.vstack if sparse.issparse(matrix.blocks[0].X) else np.vstack
        X = stack([block.X[:, 1:] for block in matrix.blocks])
        # The curvature of the log loss is at most a quarter of that of the squared error.
        safe = 4 * min(_USUAL_STEP, 1 / (longest_row(design) or 1)) / design.row_weights.mean()
        step = safe if self.eta0 == "auto" else self.eta0
        most = _MOST_EPOCHS_OF_CLASSES if self.max_iter == "auto" else self.max_iter
        settings = vars(self) | {"eta0": step, "max_iter": most}
        estimator = SGDClassifier("log_loss", **_FIXED, **settings, random_state=context.seed)
        fit_estimator(estimator, X, design.y.astype(int), design.weights)
        found = np.column_stack([estimator.intercept_, estimator.coef_])
        if family.outputs > 1:
            # A class that is missing from these rows keeps its small prior probability.
            family, own = OneAgainstRest("logit", family.outputs), found
            found = np.pad(np.log(likelihood.overall_means), ((0, 0), (0, matrix.width - 1)))
            found[estimator.classes_] = own if len(own) > 1 else [-own[0], own[0]]
        progress = _progress(int(estimator.n_iter_), most)
        fitted = FittedSgdClasses(family, matrix.original(found), progress)
        losses = design.target.row_losses(design.y, fitted.predict(design.X))
        if step > safe and design.weighted(losses).sum() > likelihood.start_deviance:
            raise _diverged(step, safe)
        if estimator.n_iter_ == most:
            fix = Fix.setting("model", "logistic")
            raise FitError(
                f"model=sgd did not converge in {counted(most, 'epoch')}, so it has no score. "
                f"Raise model.max_iter or model.tol, or use {fix}.",
                fix,
            )
        return fitted


def _progress(epochs: int, most: int) -> Output:
    template = "SGD ran out after {n:epoch}, with the loss still falling. Raise model.max_iter."
    findings: list[Finding] = (
        [AggregateFinding("not_converged", template, n=epochs)] if epochs == most else []
    )
    return Output({}, findings, {"Descent": aggregate_line(counted(epochs, "epoch"))})


def _diverged(step: float, safe: float) -> FitError:
    fix = Fix.setting("model.eta0", "auto")
    return FitError(
        f"SGD diverged with model.eta0={step:g}. Set {fix}, which is {safe:.3g} here, or a step "
        "below that.",
        fix,
    )


@dataclass(frozen=True)
class FittedSgd(FittedLinear):
    progress: Output

    def describe(self, design: Design, context: Context) -> Output:
        return super().describe(design, context) | self.progress


@dataclass(frozen=True)
class FittedSgdClasses(FittedGeneralised):
    progress: Output

    def describe(self, design: Design, context: Context) -> Output:
        return super().describe(design, context) | self.progress
