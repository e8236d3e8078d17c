"""The user's own files that a stored estimator runs, which may be edited after the run."""

import inspect
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from importlib import import_module
from pathlib import Path

from foldwise.core.errors import InputError


def source_checksums(modules: Iterable[str]) -> dict[str, str]:
    """By name: of those that are the user's own, and of their own modules that those use."""
    checksums: dict[str, str] = {}
    pending = list(modules)
    while pending:
        name = pending.pop()
        if name not in checksums and (checksum := _checksum(name)):
            checksums[name] = checksum
            used = map(inspect.getmodule, list(vars(sys.modules[name]).values()))
            pending += [module.__name__ for module in used if module]
    return dict(sorted(checksums.items()))


def check_sources(checksums: Mapping[str, str]) -> None:
    """Refuse to predict with code that differs from what was fitted. This imports the modules."""
    for name, checksum in checksums.items():
        with suppress(ImportError):  # Loading the estimator says what to install.
            module = import_module(name)
            if _checksum(name) not in (None, checksum):
                raise InputError(
                    f"{module.__file__} has changed since this model was fitted, so it may predict "
                    "something else. Restore that file, or run the experiment again."
                )


def _checksum(module: str) -> str | None:
    """None for Python itself, installed packages, foldwise, and the script that is running."""
    file = getattr(sys.modules.get(module), "__file__", None)
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    if not file or module.partition(".")[0] in ("foldwise", "__main__"):
        return None
    # One environment may lie on top of another, whose packages `site` does not list.
    if "site-packages" in Path(file).parts or any(map(Path(file).is_relative_to, installed)):
        return None
    # Another system's line endings are no change.
    return sha256(b"\n".join(Path(file).read_bytes().splitlines())).hexdigest()
