"""Which data set each run of a sweep or comparison used, and what that data set is called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from foldwise.core.results import State
from foldwise.store.folder import Folder

_SELECTING_KEYS = ("target", "user", "item", "sheet", "table", "query", "member")
"""The keys of `dataset` that make another prediction problem out of the same file."""


class DataUsed(NamedTuple):
    """What a run's manifest says of its data."""

    settings: State
    """The config's `dataset` section."""
    file: State | None
    """The record of its main file, or None if the run failed before it had read one."""
    option: str | None
    """The name by which a sweep chose it, as in `dataset=ames`."""

    @classmethod
    def of(cls, run: Folder) -> DataUsed:
        file = next(iter(run.manifest["data"]), None)
        return cls(run.config["dataset"], file, run.manifest.get("dataset_option"))


def dataset_names(runs: Sequence[DataUsed | None]) -> list[str | None]:
    """Name the data set of each run. Runs get the same name only if they used the same one.

    A run that never started is given as None, and gets no name.
    """
    # A job that failed while reading recorded no file, but another with its settings may have.
    files = {repr(run.settings): run.file for run in runs if run and run.file}
    described: dict[Hashable, tuple[str, str]] = {}

    def identity(run: DataUsed) -> Hashable:
        path = run.settings.get("path") or "data"
        file = run.file or files.get(repr(run.settings), {"path": path, "sha256": path})
        found = file["sha256"], run.option, *(str(run.settings.get(k)) for k in _SELECTING_KEYS)
        described.setdefault(found, (run.option or _stem(file["path"]), run.settings["target"]))
        return found

    identities = [run and identity(run) for run in runs]
    names = dict(zip(described, _distinct(list(described.values())), strict=True))
    return list(map(names.get, identities))


def _stem(path: str) -> str:
    """`sales` for `/data/sales.csv.gz`, and `diabetes` for `embedded:diabetes`."""
    name = PurePath(path.partition("?")[0].replace("\\", "/")).name.rpartition(":")[2]
    return name.partition(".")[0] or name


def _distinct(described: list[tuple[str, str]]) -> list[str]:
    """Tell data sets of the same name apart by their targets, or else by a number."""
    targets = Counter(name for name, _ in set(described))
    return numbered([f"{n}: {target}" if targets[n] > 1 else n for n, target in described])


def numbered(names: list[str]) -> list[str]:
    """Add a number to each name that occurs more than once."""
    copies, seen = Counter(names), Counter[str]()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} ({seen[name]})" if copies[name] > 1 else name)
    return distinct
