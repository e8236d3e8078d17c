"""The values that an argument sweeps over, such as `a,b`, `range(1,9)` or `glob(*)`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Glob, QuotedString, RangeSweep
from hydra.errors import HydraException

from foldwise.config.inline import scalar, split
from foldwise.config.overrides import Override, key_and_text
from foldwise.config.paths import OUTPUT_KEYS, PATH_KEYS, is_located
from foldwise.core.errors import InputError

_SWEEP_CALL = re.compile(r"(range|glob|choice|sort|shuffle|int|float)\(.*\)")
_RANGE = re.compile(r"range\([^()]*\)")


def parse_sweep(
    argument: str, options: Callable[[str], Iterable[str]], most: int, folder: Path
) -> Override:
    """Parse an override in Hydra's sweep grammar.

    Args:
        argument: The override, such as `model.alpha=range(1,9)`.
        options: Lists a group's options, for `glob()`.
        most: The limit on jobs. One more value than this is listed, so that the caller can refuse.
        folder: What paths are relative to.
    """
    key, text = key_and_text(argument)
    if text is None:
        return Override(key, ())
    # A range in a search space is for the search to explore, not for the sweep to unroll.
    if _SWEEP_CALL.fullmatch(text) and not key.startswith("search.space"):
        sweep = hydra_value(key, text)
        found = (
            sweep.filter(list(options(key)))
            if isinstance(sweep, Glob)
            else sweep_values(key, sweep)
        )
        values = tuple(None if value is None else str(value) for value in islice(found, most + 1))
        if not values:
            raise InputError(f"{argument} gives no values to sweep over.")
        return Override(key, values, isinstance(sweep, Glob))
    parts = [part.strip() for part in split(text)]
    is_one = not all(parts) or (len(parts) > 1 and _is_one_path(key, text, parts, folder))
    return Override(key, tuple(map(scalar, [text] if is_one else parts)))


def hydra_value(key: str, text: str) -> object:
    """Parse a call such as `range(1,9)` or `tag(log, interval(1, 10))` with Hydra's grammar."""
    try:
        value = OverridesParser.create().parse_override(f"key={text}").value()
    except HydraException as error:
        raise InputError(f"Cannot read {key}={text}: {str(error).splitlines()[0]}") from None
    if isinstance(value, RangeSweep) and "sort" in text and (inner := _RANGE.search(text)):
        # Hydra reverses a range by moving its ends, which changes the values unless the step
        # divides the span. So only the direction is taken from it.
        start, step, count = _steps(key, cast(RangeSweep, hydra_value(key, inner[0])))
        is_reversed = (step > 0) != (value.step > 0)
        start, step = (start + (count - 1) * step, -step) if is_reversed else (start, step)
        kind = int if isinstance(value.range(), range) else float
        value.start, value.stop, value.step = map(kind, (start, start + count * step, step))
    return value


def sweep_values(key: str, sweep: object) -> Iterable[object]:
    """The values of one of Hydra's ranges or choices, lazily."""
    if isinstance(sweep, RangeSweep):
        start, step, count = _steps(key, sweep)
        kind = int if isinstance(sweep.range(), range) else float
        return (kind(start + number * step) for number in range(count))
    values = sweep.list if isinstance(sweep, ChoiceSweep) else [sweep]
    return (value.text if isinstance(value, QuotedString) else value for value in values)


def _steps(key: str, sweep: RangeSweep) -> tuple[Fraction, Fraction, int]:
    """A range's start, step and length in exact decimals. In floats, 0.1 + 3 * 0.1 misses 0.4."""
    try:
        start, stop, step = (Fraction(str(n)) for n in (sweep.start, sweep.stop, sweep.step))
        return start, step, max(math.ceil((stop - start) / step), 0)
    except (ValueError, ZeroDivisionError):
        raise InputError(
            f"The range for {key} needs finite ends and a step other than 0."
        ) from None


def _is_one_path(key: str, text: str, parts: list[str], folder: Path) -> bool:
    """Whether the commas in a swept value are part of a path."""

    def exists(path: str | None) -> bool:
        return path is None or is_located(path, [folder.absolute()])

    if key in OUTPUT_KEYS or (key in PATH_KEYS and "://" not in text and exists(text)):
        return True
    found = [exists(scalar(part)) for part in parts] if key in PATH_KEYS else [True]
    # One missing file only fails its own job, but a URL cut at a comma is always a mistake.
    if not (all(found) if "://" in text else any(found)):
        shown = text if "://" not in text else "https://..."
        raise InputError(
            f"Under -m a comma separates values, and the parts of {key} do not exist. If it is "
            f"one path, quote it: \"{key}='{shown}'\"."
        )
    return False
