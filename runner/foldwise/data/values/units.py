"""Converting between the units that one column mixes, such as `GB` and `TB` or `Lakh` and `Cr`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from pint import UnitRegistry

_SCALES = {
    **dict.fromkeys(["k", "thousand"], 10**3),
    **dict.fromkeys(["l", "lac", "lacs", "lakh", "lakhs"], 10**5),
    **dict.fromkeys(["m", "mn", "mio", "million"], 10**6),
    **dict.fromkeys(["cr", "crore", "crores"], 10**7),
    **dict.fromkeys(["b", "bn", "billion"], 10**9),
    **dict.fromkeys(["t", "tn", "trillion"], 10**12),
    "%": 0.01,
}
_ALSO_MEASURES = {"l", "L", "m", "b", "t", "T"}
"""Suffixes that may be physical units, such as litres. They are scales only beside another
scale."""
_BYTES = re.compile(r"([kmgtp])(i?)b", re.IGNORECASE)
_CAPITAL_PREFIX = re.compile(r"[MN][gGlLmMsS][23]?\.*")
"""A symbol that would start with milli or nano in lower case, but is written with a capital."""
_MEASURES = re.compile(
    r"(nano|micro|milli|centi|deci|kilo)?(gram|meter|liter|second)|.*byte|metric_ton|stone|pound"
    r"|ounce|inch|foot|yard|mile|acre|hectare|minute|hour|day|week|month|year"
)
"""The Pint units that are accepted. Without this list, Pint reads 2pm as picometres and 3rd as
rods."""
_MAY_BE_MEASURE = re.compile(
    r"^(sq\.? ?)?.{1,4}[23]?\.*$|nano|micro|milli|centi|deci|kilo|gram|met|lit|sec|byte|octet|ton"
    r"|pound|ounce|inch|foot|feet|yard|mile|acre|hectare|min|hour|day|week|month|year",
    re.IGNORECASE,
)
"""A cheap filter for possible units, which avoids loading Pint for a value such as `1Story`."""
_ORDINALS = {"st", "nd", "rd", "th"}


def scale_of(unit: str) -> float | None:
    """Return the multiplier of a suffix such as `k` or `Lakh`, or None if it is unknown or
    ambiguous."""
    return None if unit in _ALSO_MEASURES else _SCALES.get(_normalised(unit))


def is_letter_multiplier(unit: str, worth: float) -> bool:
    """Whether a single letter is read as thousands, millions or the like. It may be a code."""
    return len(unit) == 1 and unit.isalpha() and _SCALES.get(_normalised(unit)) == worth


def multipliers(units: Sequence[str], is_settled: bool = False) -> dict[str, float] | None:
    """Return each unit's multiplier, or None if any is uncertain.

    Scales such as `k` give plain numbers. Physical units such as `kg` are converted to the first
    one in `units`. With `is_settled`, a model was trained on these units, so their letter case is
    not questioned again.
    """
    if not is_settled and _case_is_in_doubt(units):
        return None
    if all(_normalised(unit) in _SCALES for unit in units) and any(map(scale_of, units)):
        return {unit: _SCALES[_normalised(unit)] for unit in units}
    if len(spellings := set(map(_normalised, units))) == 1 or spellings <= _ORDINALS:
        return dict.fromkeys(units, 1)
    if not all(map(_MAY_BE_MEASURE.search, units)):
        return None
    measures = {unit: measure for unit in units if (measure := _measure(unit))}
    if len(measures) < len(units) or len({root for _, root in measures.values()}) > 1:
        return None
    base = measures[units[0]][0]
    return {unit: float(f"{size / base:.12g}") for unit, (size, _) in measures.items()}


def _case_is_in_doubt(units: Sequence[str]) -> bool:
    """Whether ignoring letter case, as `KG` needs, could turn one of these units into another.

    `Mb` beside `MB` or `GB` may be bits. `ML` may be mega or milli, and `NM` nautical miles.
    """
    if len({unit[-1] for unit in units if _BYTES.fullmatch(unit) and unit[0].isupper()}) > 1:
        return True
    is_converted = len(set(map(_normalised, units))) > 1
    return is_converted and any(map(_CAPITAL_PREFIX.fullmatch, units))


def _normalised(unit: str) -> str:
    return unit.lower().rstrip(".")


def _measure(unit: str) -> tuple[float, str] | None:
    """Return a unit's size in Pint's root unit and that root's name, or None if it is unknown."""
    if found := _BYTES.fullmatch(unit):
        prefix = found[1].upper() + found[2].lower()
        return _in_root_units(("k" if prefix == "K" else prefix) + "B")
    if unit == "B":
        return _in_root_units(unit)
    return _in_root_units(_normalised(unit))


def _in_root_units(unit: str) -> tuple[float, str] | None:
    from pint import PintError

    if not (found := re.fullmatch(r"(?:(sq)\.? ?)?([^\W\d]{1,12})([23]?)", unit)):
        return None
    try:
        name = _registry().get_name(found[2])
    except PintError:
        return None
    if not _MEASURES.fullmatch(name):
        return None
    size, root = _registry().get_root_units(f"{name} ** {2 if found[1] else found[3] or 1}")
    return cast(float, size), str(root)


@cache
def _registry() -> UnitRegistry[float]:
    from pint import UnitRegistry

    return UnitRegistry()
