"""Finding stored runs by their tags, date and settings."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple

from foldwise.config.documents import flattened
from foldwise.config.inline import unpacked
from foldwise.config.overrides import parse_pairs
from foldwise.core.errors import InputError
from foldwise.core.wording import counted, source_name
from foldwise.report.content.leaderboard import Leaderboard
from foldwise.report.view import FolderView
from foldwise.store.folder import Folder


class ListedRun(NamedTuple):
    """One line of `foldwise runs`. A sweep or comparison has its best run's model and score."""

    started: datetime
    """In local time."""
    kind: str
    status: str
    data: str
    model: str | None
    metric: str | None
    score: float | None
    tags: str
    folder: str
    note: str


def stored_folders(top: Path) -> Iterator[Folder]:
    """The foldwise folders at any depth under `top`, but not the runs inside a sweep."""
    if not top.is_dir():
        raise InputError(f"There is no folder {top}.")
    for path, subfolders, files in os.walk(top):
        subfolders.sort()
        if "manifest.json" in files:
            with suppress(InputError):  # Other programs write files of that name too.
                folder = Folder(path)
                subfolders.clear()
                yield folder


def list_runs(
    top: Path,
    tags: Sequence[str] = (),
    since: date | None = None,
    until: date | None = None,
    settings: Sequence[str] = (),
) -> list[ListedRun]:
    """List the folders under `top` that pass every filter, oldest first.

    `settings` are `key=value` arguments. In a sweep, they select the best run that has them all.
    """
    wanted, listed = parse_pairs(settings), []
    for folder in stored_folders(top):
        started = datetime.fromisoformat(folder.manifest["started"]).astimezone()
        if not (since or date.min) <= started.date() <= (until or date.max):
            continue
        views = _best_first(FolderView(folder))
        if view := next((v for v in views if _matches(v, tags, wanted)), None):
            run = _listed(view.folder if wanted else folder, view, started)
            listed.append(run if wanted else _with_ranking(run, FolderView(folder)))
    return sorted(listed, key=lambda run: run.started)


def _best_first(view: FolderView) -> Iterator[FolderView]:
    """The finished runs of a sweep or comparison, or else the folder itself."""
    with suppress(InputError):
        if view.has("leaderboard") and (board := Leaderboard(view)).complete:
            yield from map(board.run, board.complete)
            return
    yield view


def _matches(view: FolderView, tags: Sequence[str], wanted: list[tuple[str, str | None]]) -> bool:
    config = flattened(view.config)
    return set(tags) <= set(config.get("tags", ())) and all(
        any(name in config and _equal(config[name], text, key) for name in (key, f"{key}.name"))
        for key, text in wanted
    )


def _equal(stored: object, typed: object, key: str) -> bool:
    if isinstance(stored, list):
        items = unpacked(typed)
        items = items if isinstance(items, list) else [items]
        return len(items) == len(stored) and all(map(_equal, stored, items, [key] * len(items)))
    if stored is None or typed is None:
        return stored is typed
    if key.endswith("path"):
        parts = Path(str(typed)).parts
        return Path(str(stored)).parts[-len(parts) :] == parts
    if type(stored) in (int, float):
        with suppress(ValueError):
            return stored == float(str(typed))
    return str(stored) == typed or (isinstance(stored, bool) and str(stored).lower() == typed)


def _listed(folder: Folder, best: FolderView, started: datetime) -> ListedRun:
    status, score = folder.status, None
    try:
        score = best.scores().get(best.metric.name) if best.metrics else None
    except InputError:
        status = "damaged"
    files = dict.fromkeys(source_name(file["path"]) for file in best.manifest.get("data", ()))
    return ListedRun(
        started.replace(tzinfo=None),
        folder.kind,
        status,
        ", ".join(files),
        best.setting("model.name"),
        score["metric"] if score else None,
        score["value"] if score else None,
        ", ".join(best.config.get("tags", ())),
        str(folder.path),
        best.config.get("note", ""),
    )


def _with_ranking(run: ListedRun, view: FolderView) -> ListedRun:
    """Describe a study of several data sets by its best setup, and not by one of its runs."""
    with suppress(InputError):
        if view.has("ranks"):
            best, [test] = view.records("ranks")[0], view.records("rank_test")
            data = counted(test["datasets"], "data set")
            return run._replace(
                data=data, model=best["setup"], metric="mean_rank", score=best["mean_rank"]
            )
    return run
