"""The additive scale of a model: that of its link function, or of its transformed target."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.prediction.unseen import estimates


def additive_estimates(fitted: FittedModel, rows: EncodedRows) -> Floats:
    """The model's estimates for `rows`, on the additive scale."""
    return fitted.on_link_scale(estimates(fitted, rows))
