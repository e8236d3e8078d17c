"""What a module under `scenarios/` needs to declare a run that gets advice.

A scenario returns its data, followed by the overrides of the run. The data is a DataFrame or the
text of a CSV file, and the target is `y` unless an override names another.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd


class Scenario(NamedTuple):
    make: Callable
    kind: str | None = None
    """The kind of finding that the run must have."""
    error: str | None = None
    """A part of the message that the run must stop with."""
    then: str | None = None
    """A part of the only message that may follow, where one fix is wrong or partial here."""


def finding(kind, then=None):
    return lambda make: Scenario(make, kind=kind, then=then)


def error(words, then=None):
    return lambda make: Scenario(make, error=words, then=then)


def noise(rows=60, seed=1):
    return np.random.default_rng(seed).normal(size=rows)


def table(rows=60, **columns):
    """A table in which `y` is linear in `a` and `b`. A further column may be a function of it."""
    a, b = noise(rows, 101), noise(rows, 102)
    frame = pd.DataFrame({"a": a, "b": b, "y": 5 + 2 * a - b + noise(rows, 103)})
    return frame.round(3).assign(**columns)
