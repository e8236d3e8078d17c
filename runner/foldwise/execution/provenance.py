"""What a manifest records about the software and the command."""

from __future__ import annotations

import platform
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata

from foldwise.core.results import State
from foldwise.core.shell import shell_command
from foldwise.data.sources.urls import without_credentials
from foldwise.version import __version__

_LIBRARIES = (
    "hydra-core", "numba", "numpy", "optuna", "pandas", "pyarrow", "scikit-learn", "scipy",
    "statsmodels", "xgboost", "xgboost-cpu",
)  # fmt: skip


def provenance(name: str, command: str) -> State:
    """The manifest's entries on how and when a run started."""
    return {
        "name": name,
        "command": command,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "git_commit": _git_commit(),
        "versions": versions(),
    }


def command_line(arguments: Sequence[str]) -> str:
    """The command as a shell would take it, without the credentials of any URL in it."""
    return shell_command("foldwise", *map(without_credentials, arguments))


@cache
def versions() -> dict[str, str]:
    """The versions of foldwise, Python and the libraries that can change a result."""
    found = {"foldwise": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):  # XGBoost has one of two names.
            found[name] = metadata.version(name)
    return found


def _git_commit() -> str | None:
    """The commit of the repository that holds the working folder, if there is one."""
    with suppress(OSError):
        git = subprocess.run(
            ["git", "rev-parse", "--verify", "HEAD"], capture_output=True, text=True
        )
        return git.stdout.strip() or None
    return None
