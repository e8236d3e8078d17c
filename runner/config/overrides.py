"""`key=value` arguments, and the values that each one sweeps over."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import islice

from runner.config.documents import Document, merged, nested
from runner.config.inline import scalar, split, unpacked
from runner.core.errors import InputError

_ARGUMENT = re.compile(
    r"(?P<sign>~|\+{0,2})(?P<key>[\w-]+(?:\.[\w-]+){0,15})(?:=(?P<text>.*))?", re.S
)
_SWEEP_CALL = re.compile(r"(range|glob|choice|sort|shuffle|int|float)\(.*\)")


@dataclass(frozen=True)
class Override:
    key: str
    values: tuple[str | None, ...]
    """One value, or several to sweep over, or none to put the key back to its default."""


def is_override(argument: str) -> bool:
    match = _ARGUMENT.fullmatch(argument)
    return match is not None and (match["text"] is not None or match["sign"] == "~")


def parse_override(argument: str) -> Override:
    """Read an argument whose value is literal, commas and all."""
    key, text = _parts(argument)
    return Override(key, () if text is None else (scalar(text),))


def parse_pairs(arguments: Iterable[str]) -> list[tuple[str, str | None]]:
    """Each key with its literal value, which is None for `~key`."""
    return [(o.key, next(iter(o.values), None)) for o in map(parse_override, arguments)]


def as_document(pairs: Iterable[tuple[str, object]], groups: Collection[str] = ()) -> Document:
    """Dotted keys with their values as one nested document."""
    return merged(*(with_option_names(nested(key, value), groups) for key, value in pairs))


def with_option_names(document: Document, groups: Collection[str]) -> Document:
    """Spell `model: ridge` out as `model: {name: ridge}`, and drop a group that has no value."""
    result = {}
    for key, value in document.items():
        if key not in groups:
            result[key] = value
        elif (value := unpacked(value)) is not None:
            result[key] = {"name": value} if isinstance(value, str) else value
    return result


def parse_sweep(argument: str, options: Callable[[str], list[str]], most: int) -> Override:
    """Read an argument in Hydra's sweep grammar. `options` lists a group for `glob()`."""
    key, text = _parts(argument)
    if text is None:
        return Override(key, ())
    # A range in a search space is for the search to explore, not for the sweep to unroll.
    if _SWEEP_CALL.fullmatch(text) and not key.startswith("search.space"):
        values = tuple(islice(_unrolled(key, text, options), most + 1))
        if not values:
            raise InputError(f"{argument} gives no values to sweep over.")
        return Override(key, values)
    parts = [part.strip() for part in split(text)]
    return Override(key, tuple(map(scalar, parts if all(parts) else [text])))


def hydra_value(key: str, text: str) -> object:
    """What Hydra's grammar makes of a call such as `range(1,9)` or `tag(log, interval(1, 10))`."""
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        return OverridesParser.create().parse_override(f"key={text}").value()
    except HydraException as error:
        raise InputError(f"Cannot read {key}={text}: {str(error).splitlines()[0]}") from None


def sweep_values(key: str, sweep: object) -> Iterable[object]:
    """The values of one of Hydra's ranges or choices, lazily."""
    from hydra.core.override_parser.types import ChoiceSweep, QuotedString, RangeSweep

    if isinstance(sweep, RangeSweep):
        if sweep.step == 0:
            raise InputError(f"The range for {key} has a step of 0. Give another step.")
        return iter(sweep.range())
    values = sweep.list if isinstance(sweep, ChoiceSweep) else [sweep]
    return (value.text if isinstance(value, QuotedString) else value for value in values)


def _parts(argument: str) -> tuple[str, str | None]:
    match = _ARGUMENT.fullmatch(argument)
    if match is None or not is_override(argument):
        raise InputError(
            f"'{argument}' is not a setting. Write key=value with no space around '=', and put a "
            "value that holds spaces in quotes."
        )
    return match["key"], None if match["sign"] == "~" else match["text"]


def _unrolled(key: str, text: str, options: Callable[[str], list[str]]) -> Iterable[str | None]:
    from hydra.core.override_parser.types import Glob

    sweep = hydra_value(key, text)
    values = sweep.filter(options(key)) if isinstance(sweep, Glob) else sweep_values(key, sweep)
    return (None if value is None else str(value) for value in values)
