"""The scale on which a model's effects add up: its link's, or else the one it was fitted on."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.prediction.unseen import estimates
from foldwise.targets.links import LINKS


def additive_estimates(fitted: FittedModel, rows: EncodedRows) -> Floats:
    """The model's estimates for some rows, on that scale."""
    return on_additive_scale(fitted, estimates(fitted, rows))


def on_additive_scale(fitted: FittedModel, found: Floats) -> Floats:
    """Rows by outputs. Two classes have one output, for the positive class."""
    found = found.reshape(len(found), -1)
    if found.shape[1] > 2 and fitted.link != "identity":
        logs = np.log(np.maximum(found, 1e-300))
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))
    if found.shape[1] == 2:
        found = np.clip(found[:, 1:], 1e-15, 1 - 1e-15)
    return LINKS[fitted.link].linear(found)
