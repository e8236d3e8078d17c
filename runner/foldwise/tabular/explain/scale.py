"""The additive scale of a model: that of its link function, or of its transformed target."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.prediction.unseen import estimates
from foldwise.targets.links import LINKS


def additive_estimates(fitted: FittedModel, rows: EncodedRows) -> Floats:
    """The model's estimates for `rows`, on the additive scale."""
    return on_additive_scale(fitted, estimates(fitted, rows))


def on_additive_scale(fitted: FittedModel, found: Floats) -> Floats:
    """Apply the link to estimates, giving rows by outputs. Two classes have one output."""
    found = found.reshape(len(found), -1)
    if found.shape[1] > 2 and fitted.link != "identity":
        logs = np.log(np.maximum(found, 1e-300))
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))
    if found.shape[1] == 2:
        found = np.clip(found[:, 1:], 1e-15, 1 - 1e-15)
    return LINKS[fitted.link].linear(found)
