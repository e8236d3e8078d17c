"""A forecast of time and memory: how a plan states it, and when it refuses the run."""

from __future__ import annotations

from typing import NamedTuple

from foldwise.core.errors import InputError
from foldwise.core.machine import available_memory
from foldwise.core.wording import counted

_UNITS = {"s": 1, "min": 60, "h": 3600, "days": 86_400, "years": 31_557_600}


class Cost(NamedTuple):
    """Good to a factor of a few. A plan fits nothing, so it cannot measure."""

    seconds: float
    """On one core."""
    bytes: float
    """The most that is held at once."""

    def facts(self, cores: int) -> dict[str, str]:
        """The lines of a plan, for work that is spread over so many cores."""
        return {
            "Estimated time": time_on(cores, self.seconds / cores),
            "Estimated memory": f"about {size(self.bytes)}",
        }

    def check(self, cores: int, most_seconds: float, most_bytes: float | None, cause: str) -> None:
        """Refuse work that is over the limits. `cause` says why it is, and ends with a remedy."""
        room = most_bytes or available_memory()
        if self.bytes > room:
            raise InputError(
                f"This run would need about {size(self.bytes)} of memory, and {size(room)} is "
                f"allowed. {cause}, or set limits.memory_bytes higher."
            )
        if (seconds := self.seconds / cores) > most_seconds:
            raise InputError(
                f"This run would take {time_on(cores, seconds)}, over the limit of "
                f"{most_seconds:,.0f} seconds. {cause}, or raise limits.seconds."
            )


def time_on(cores: int, seconds: float) -> str:
    """Such as `about 3 min on 2 cores`."""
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
