"""The upper limit on estimates that grow exponentially with the features."""

from __future__ import annotations

import math

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design
from foldwise.tabular.models.base import FittedModel

HEADROOM = 1000
"""The limit, as a multiple of the largest training value. It leaves room for any real growth, and
stops only what one mistyped input would otherwise send to infinity."""


def ceiling_of(fitted: FittedModel, design: Design, transform: str) -> float | None:
    """The largest estimate that is allowed, on the fitted scale and per unit of exposure."""
    if transform != "none":
        return float(design.y.max()) + math.log(HEADROOM)
    if fitted.link not in ("log", "inverse"):
        return None
    rates = design.y if design.exposure is None else design.y / design.exposure
    return HEADROOM * float(np.abs(rates).max())


def capped(estimates: Floats, ceiling: float | None) -> Floats:
    return estimates if ceiling is None else np.minimum(estimates, ceiling)
