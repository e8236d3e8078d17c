"""Estimates of time and memory in words, and the check against the memory limit."""

from __future__ import annotations

from foldwise.core.errors import InputError
from foldwise.core.machine import available_memory
from foldwise.core.wording import counted

PROGRAM_BYTES = 250e6
"""What the interpreter and the libraries hold before any data is read."""
_SHRINK_THE_TABLE = "Draw some of the rows with dataset.sample, select a part with dataset.query"
_UNITS = {"s": 1, "min": 60, "h": 3600, "days": 86_400, "years": 31_557_600}


def check_memory(needed: float, limit: float | None, advice: str) -> str:
    """Return a run's estimated memory in words, or refuse the run if it is over the limit.

    Args:
        needed: The estimated peak, in bytes.
        limit: `limits.memory_bytes`, or None for what the machine has.
        advice: What makes the run large and how to shrink it, without a full stop.
    """
    allowed = limit or available_memory()
    if needed > allowed:
        raise InputError(
            f"This run would need about {size(needed)} of memory, and {size(allowed)} is "
            f"allowed. {advice}, or set limits.memory_bytes higher."
        )
    return f"about {size(needed)}"


def check_table_memory(name: str, table_bytes: float, limit: float | None) -> None:
    """Refuse a table that takes so many bytes, unless there is room for it and a working copy."""
    needed, allowed = PROGRAM_BYTES + 2 * table_bytes, limit or available_memory()
    if needed > allowed:
        raise InputError(
            f"Reading {name} needs at least {size(needed)} of memory, for a table of "
            f"{size(table_bytes)} and a working copy, and {size(allowed)} is allowed. "
            f"{_SHRINK_THE_TABLE}, or raise limits.memory_bytes."
        )


def out_of_memory() -> InputError:
    """The error for an allocation that failed although the estimates were within the limit."""
    return InputError(
        f"The data needs more than the {size(available_memory())} of memory that this process may "
        f"use. {_SHRINK_THE_TABLE}, or run on a machine with more memory."
    )


def time_on(cores: int, seconds: float) -> str:
    """Describe a time and a number of cores, such as `about 3 min on 2 cores`."""
    return f"{duration(seconds)} on {counted(cores, 'core')}"


def duration(seconds: float) -> str:
    """A rough length of time in words."""
    if seconds < 1:
        return "under a second"
    if seconds > 1e6 * _UNITS["years"]:
        return "over a million years"
    unit = [name for name, length in _UNITS.items() if seconds >= 2 * length or length == 1][-1]
    return f"about {_rough(seconds / _UNITS[unit])} {unit}"


def size(count: float) -> str:
    """A rough number of bytes in words."""
    return f"{_rough(count / 1e9)} GB" if count >= 995e6 else f"{_rough(count / 1e6)} MB"


def _rough(number: float) -> str:
    return f"{float(f'{number:.2g}'):,g}"
