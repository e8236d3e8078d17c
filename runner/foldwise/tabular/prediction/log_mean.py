"""What turns a fit on the log scale, whose exponential is a median, into a mean."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import inner_designs
from foldwise.tabular.models.base import FittedModel, TabularModel
from foldwise.tabular.prediction.unseen import design_estimates

_FOLDS = 2


def log_shift(model: TabularModel, fitted: FittedModel, design: Design, context: Context) -> float:
    """The constant to add on the log scale so that predictions add up to the training total.

    Unlike the mean of the residuals' exponentials, this stays right where the spread varies with
    the prediction. A flexible model is too close to its own rows to show how far off it is, so its
    predictions come from inner folds.
    """
    fits = [(fitted, design)]
    if not fitted.is_linear:
        fits = [
            (model.fit(train, context.within(f"mean {number}")), test)
            for number, (train, test) in enumerate(inner_designs(design, _FOLDS, context), 1)
        ]
    actual, predicted = np.sum([_totals(*pair, design.y.max()) for pair in fits], axis=0)
    return float(np.log(actual / predicted))


def _totals(fitted: FittedModel, design: Design, top: float) -> Floats:
    """In units of the largest target. That also caps a prediction, so a wild one cannot decide."""
    predicted = design_estimates(fitted, design)
    return np.exp(np.minimum([design.y, predicted], top) - top) @ design.row_weights
