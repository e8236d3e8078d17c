"""The retransformation correction: the exponential of a log-scale fit is a median, not a mean."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import inner_designs
from foldwise.tabular.models.base import FittedModel, TabularModel
from foldwise.tabular.models.trend import fit_with_trend
from foldwise.tabular.prediction.unseen import design_estimates

_FOLDS = 2
"""The number of inner folds that give a nonlinear model's out-of-fold predictions."""


def log_shift(model: TabularModel, fitted: FittedModel, design: Design, context: Context) -> float:
    """The constant to add on the log scale so that predictions sum to the training total.

    Unlike Duan's smearing estimate, this stays right when the residual variance depends on the
    prediction. A nonlinear `fitted` model understates its errors on its own rows, so `model` is
    refitted on inner folds of `design`.
    """
    fits = [(fitted, design)]
    if not fitted.is_linear:
        fits = [
            (fit_with_trend(model, train, context.within(f"mean {number}")), test)
            for number, (train, test) in enumerate(inner_designs(design, _FOLDS, context), 1)
        ]
    actual, predicted = np.sum([_totals(*pair, design.y.max()) for pair in fits], axis=0)
    return float(np.log(actual / predicted))


def _totals(fitted: FittedModel, design: Design, top: float) -> Floats:
    """The weighted totals of the actual and predicted values, divided by `exp(top)`.

    `top` is the largest log target. Predictions are capped at it, so one outlier cannot dominate.
    """
    predicted = design_estimates(fitted, design)
    return np.exp(np.minimum([design.y, predicted], top) - top) @ design.row_weights
