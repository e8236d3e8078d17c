"""A forecast of time and memory: how a plan states it, and when it refuses the run."""

from __future__ import annotations

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from runner.core.errors import InputError
from runner.core.wording import counted

_UNITS = {"s": 1, "min": 60, "h": 3600, "days": 86_400, "years": 31_557_600}
_QUOTA_FILES = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


class Cost(NamedTuple):
    """Good to a factor of a few. A plan fits nothing, so it cannot measure."""

    seconds: float
    """On one core."""
    bytes: float
    """The most that is held at once."""

    def facts(self, cores: int) -> dict[str, str]:
        """The lines of a plan, for work that is spread over so many cores."""
        return {
            "Estimated time": self._time(cores),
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
        if self.seconds / cores > most_seconds:
            raise InputError(
                f"This run would take {self._time(cores)}, over the limit of {most_seconds:,.0f} "
                f"seconds. {cause}, or raise limits.seconds."
            )

    def _time(self, cores: int) -> str:
        return f"{duration(self.seconds / cores)} on {counted(cores, 'core')}"


@cache
def available_memory() -> float:
    """The machine's bytes, or fewer under a container's quota or a limit on this process."""
    ceilings = [math.inf]
    if sys.platform != "win32":
        import resource

        ceilings.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
        ceilings.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    for quota in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # No quota is written `max`.
            ceilings.append(int(Path(quota).read_text()))
    return min(ceiling for ceiling in ceilings if ceiling > 0)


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
