"""The cells of `model=iv` for validity.py: `z` is endogenous, and its instruments are strong."""

from functools import partial

import pandas as pd
from validity import KINDS, Cell

ENDOGENEITY = 0.5
"""The correlation of the first stage's noise with the target's."""


def with_instruments(random, column, noise, count, strength, name="i"):
    """An endogenous version of `column`, and `count` noisy readings of it as the instruments.

    The first reading is exact. `strength` is the slope of the first stage.
    """
    own = random.normal(size=(count, len(column)))
    endogenous = strength * column + ENDOGENEITY * noise + (1 - ENDOGENEITY**2) ** 0.5 * own[0]
    own[0] = 0
    return endogenous, {f"{name}{at}": column + extra for at, extra in enumerate(own)}


def simulated(kind, count, random, instruments=1, strength=3, both=False):
    """`x` is a control, unless `both` terms are endogenous."""
    rows, slope = kind.draw(random, count), kind.effect / count**0.5
    z, columns = with_instruments(random, rows.z, rows.noise, instruments, strength)
    x, others = with_instruments(random, rows.x, rows.noise, 1, 1, "j") if both else (rows.x, {})
    y = slope * x + rows.shift + rows.spread * rows.noise
    frame = pd.DataFrame({"x": x, "z": z, "y": y, **columns, **others, **rows.columns})
    return kind.spoil(random, frame) if kind.spoil else frame, slope


def roles(instruments=1, both=False, **_):
    names = [f"i{at}" for at in range(instruments)] + ["j0"] * both
    endogenous = "[z,x]" if both else "z"
    return f"model=iv model.endogenous={endogenous} model.instruments=[{','.join(names)}]"


def cells(label, kind, sizes=None, **options):
    for count in sizes or kind.sizes:
        draw = partial(simulated, kind, count, **options)
        yield Cell("iv", label, count, f"{roles(**options)} {kind.settings}", draw)


USUAL = "independent", "unequal spread", "weights", "groups", "serial", "gaps", "panel"
CELLS = [
    *(cell for label in USUAL for cell in cells(label, KINDS[label])),
    *cells("three instruments", KINDS["independent"], instruments=3),
    *cells("two endogenous", KINDS["independent"], (300,), instruments=2, both=True),
]
