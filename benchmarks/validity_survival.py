"""The cells of `model=cox` for validity.py: a censored time, with and without strata."""

from functools import partial

import numpy as np
import pandas as pd
from validity import KINDS, Cell, uniform

SCALE = 1.3
"""The slope of `x` is multiplied by this, to give the power of the other models."""


def simulated(kind, count, random, tick=0, strata=1):
    """Weibull times, of which about a third are censored, sooner where `z` is high.

    `tick` rounds the times up, which ties them. Each stratum has its own scale and level of `z`.
    """
    rows, slope = kind.draw(random, count), SCALE * kind.effect / count**0.5
    stratum = np.arange(count) % strata
    hazards = np.exp(slope * rows.x + stratum / 2)
    lifetime = (-np.log(uniform(rows)) / hazards) ** (1 / 1.5)
    followed = random.exponential(2 * np.exp(-0.3 * rows.z))
    y = np.minimum(lifetime, followed)
    outcome = {"y": np.ceil(y / tick) * tick if tick else y, "ended": (lifetime < followed) * 1.0}
    frame = pd.DataFrame({"x": rows.x, "z": rows.z + stratum / 2, **outcome, **rows.columns})
    if strata > 1:
        frame["centre"] = stratum * 1.0
    return kind.spoil(random, frame) if kind.spoil else frame, slope


def cells(label, kind, settings="", **options):
    for count in kind.sizes:
        draw = partial(simulated, kind, count, **options)
        yield Cell("cox", label, count, f"dataset.event=ended {kind.settings} {settings}", draw)


USUAL = (
    "independent", "weights", "skewed weights", "groups", "six groups", "serial", "gaps",
    "gaps in groups", "a rare level",
)  # fmt: skip
CELLS = [
    *(cell for label in USUAL for cell in cells(label, KINDS[label])),
    *cells("tied times", KINDS["independent"], tick=0.2),
    *cells("strata", KINDS["independent"], "model.strata=centre", strata=4),
]
