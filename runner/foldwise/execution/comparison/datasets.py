"""Which data set each run of a sweep or comparison used, and what that data set is called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from foldwise.core.results import State

_SELECTING_KEYS = ("target", "user", "item", "sheet", "table", "query", "member")
"""The keys of `dataset` that make another prediction problem out of the same file."""


def dataset_names(manifests: Sequence[State | None]) -> list[str | None]:
    """Name the data set of each run. Runs get the same name only if they used the same one.

    A run that never started has no manifest, and gets no name.
    """
    # A job that failed while reading recorded no file, but another with its settings may have.
    files = {repr(m["config"]["dataset"]): m["data"][0] for m in manifests if m and m["data"]}
    described: dict[tuple[object, ...], tuple[str, str]] = {}
    identities: list[tuple[object, ...] | None] = []
    for manifest in manifests:
        if manifest is None:
            identities.append(None)
            continue
        settings, chosen = manifest["config"]["dataset"], manifest.get("dataset_option")
        file = files.get(repr(settings), {"path": settings.get("path") or "data"})
        selected = [str(settings.get(key)) for key in _SELECTING_KEYS]
        identities.append(identity := (file.get("sha256", repr(settings)), chosen, *selected))
        described.setdefault(identity, (chosen or _stem(file["path"]), settings.get("target")))
    names = dict(zip(described, _distinct(list(described.values())), strict=True))
    return [None if identity is None else names[identity] for identity in identities]


def _stem(path: str) -> str:
    """`sales` for `/data/sales.csv.gz`, and `diabetes` for `embedded:diabetes`."""
    name = PurePath(path.partition("?")[0].replace("\\", "/")).name.rpartition(":")[2]
    return name.partition(".")[0] or name


def _distinct(described: list[tuple[str, str]]) -> list[str]:
    """Tell data sets of the same name apart by their targets, or else by a number."""
    targets = Counter(name for name, _ in set(described))
    names = [f"{name}: {target}" if targets[name] > 1 else name for name, target in described]
    copies, seen = Counter(names), Counter[str]()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} ({seen[name]})" if copies[name] > 1 else name)
    return distinct
