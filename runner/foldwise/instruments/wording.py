"""An Anderson-Rubin set in words."""

import math
from collections.abc import Iterable

from foldwise.parts import shown


def set_words(intervals: Iterable[tuple[float, float]]) -> str:
    """Write a set such as `0.038 to 0.26`, `below -1.2 or above 3.4`, or `any value`."""
    return " or ".join(_interval_words(*ends) for ends in intervals) or "empty"


def _interval_words(low: float, high: float) -> str:
    if math.isinf(low):
        return "any value" if math.isinf(high) else f"below {shown(high, 3)}"
    return f"above {shown(low, 3)}" if math.isinf(high) else f"{shown(low, 3)} to {shown(high, 3)}"
