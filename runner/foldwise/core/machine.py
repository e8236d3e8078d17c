"""How many cores and how much memory this process may use."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


@cache
def available_cores() -> int:
    """Count the cores that this process may run on, allowing for a container's CPU quota."""
    # joblib's cpu_count does the same, but importing it takes a twentieth of a small run.
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    match _quota("cpu.max") or _quota("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        case [time, period] if time > 0:
            return min(cores, math.ceil(time / period))
    return cores


@cache
def available_memory() -> float:
    """Return the machine's memory in bytes, or a container's or process's limit if lower."""
    import psutil

    ceilings = [psutil.virtual_memory().total]
    ceilings += [*_quota("memory.max"), *_quota("memory/memory.limit_in_bytes")]
    if hasattr(psutil, "RLIMIT_AS"):  # `ulimit -v` and `ulimit -d`, on systems that enforce them.
        limits = psutil.RLIMIT_AS, psutil.RLIMIT_DATA
        ceilings += [psutil.Process().rlimit(limit)[0] for limit in limits]
    return float(min(ceiling for ceiling in ceilings if ceiling > 0))


def _quota(*files: str) -> list[int]:
    """Read the numbers in some cgroup files. Versions 1 and 2 of cgroups use different names."""
    with suppress(OSError, ValueError):  # The lack of a quota is written `max`, or -1.
        return [int(word) for name in files for word in (_CGROUP / name).read_text().split()]
    return []
