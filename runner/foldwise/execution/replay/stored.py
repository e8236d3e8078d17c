"""The jobs of a stored run or sweep, ready to be run again."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path

from foldwise.config.building import build
from foldwise.config.documents import Document, merged, read_document
from foldwise.config.limits import Limits
from foldwise.config.overrides import as_document, parse_pairs
from foldwise.config.paths import OTHER_TABLE_KEY, anchored
from foldwise.core.errors import InputError
from foldwise.core.results import State
from foldwise.core.wording import listed
from foldwise.data.sources.urls import is_url
from foldwise.execution.code.loading import code_of, loaded, sections_of
from foldwise.execution.code.references import refuse_untrusted
from foldwise.execution.experiment import Experiment
from foldwise.execution.study import Job, Study
from foldwise.store.folder import Folder

CHANGEABLE = (
    "dataset.path",
    "dataset.test_path",
    "dataset.joins.N.path",
    "dataset.tables.NAME",
    "data_dir",
    "module_dirs",
    "jobs",
    "fail_fast",
    "launcher",
)


def stored_study(folder: Folder, arguments: Sequence[str] = (), trust: bool = False) -> Study:
    """Rebuild its jobs. Nothing is composed or interpolated: the folder may be someone else's."""
    changes = allowed_changes(arguments)
    if folder.kind == "run":
        entries: list[State] = [
            {"swept": {}, "config": read_document(folder.path / "config.yaml", Limits())}
        ]
    else:
        try:
            entries = json.loads(folder.read("jobs.json"))
        except ValueError:
            raise InputError(
                f"{folder.path / 'jobs.json'} is damaged. Restore it from a copy."
            ) from None
    shared = folder.config if folder.kind == "sweep" else {}
    documents = [
        folder.with_old_choices(shared | folder.upgraded_config(entry["config"]), number)
        for number, entry in enumerate(entries)
    ]
    dataset = changes.pop("dataset", {})
    others = {key: dataset.pop(key) for key in ("joins", "tables") if key in dataset}
    moves = {
        key: _moved(key, {document["dataset"][key] for document in documents}, given)
        for key, given in dataset.items()
    }
    for number, document in enumerate(documents):
        # The stored cluster may be gone, or someone else's.
        document["launcher"] = {"name": "local"}
        paths = {key: now[document["dataset"][key]] for key, now in moves.items()}
        documents[number] = merged(document, changes | {"dataset": paths | others})
    with loaded(documents, (), trust):
        experiments = [build(Experiment, document) for document in documents]
        if not trust:
            refuse_untrusted(sections_of(experiments))
        code = code_of(experiments)
    jobs = [Job(one, entry["swept"]) for one, entry in zip(experiments, entries, strict=True)]
    return Study(folder.manifest["name"], jobs, folder.kind == "sweep", code=code)


def changed_data(stored: list[State], now: list[State]) -> list[str]:
    """Describe each data file whose hash has changed, or files that have swapped roles."""
    paths = {file["sha256"]: file["path"] for file in stored}
    found = list(dict.fromkeys(file["sha256"] for file in now))
    if lost := [sha256 for sha256 in paths if sha256 not in found]:
        instead = ", ".join(sha256[:12] for sha256 in found)
        return [f"{paths[s]} had sha256 {s[:12]}, but the data now has {instead}" for s in lost]
    in_order = [sha256 for sha256 in found if sha256 in paths] == list(paths)
    return [] if in_order else [f"{listed(paths.values())} have changed places"]


def _moved(key: str, paths: set[str], given: str | None) -> dict[str, str | None]:
    """Map each stored path to its new one. For several paths, `given` is their new folder."""
    if key == "test_path" and given and not any(paths):
        raise InputError("This run had no test file, so dataset.test_path would change its split.")
    if len(paths) < 2:
        return dict.fromkeys(paths, given)
    if not (given and Path(given).is_dir()):
        raise InputError(f"This sweep reads several files. Set dataset.{key} to their folder.")
    local = {path for path in paths if path and not is_url(path)}
    former = os.path.commonpath([Path(path).parent for path in local]) if local else ""
    return {p: str(given / Path(p).relative_to(former)) if p in local else p for p in paths}


def allowed_changes(arguments: Sequence[str]) -> Document:
    """The overrides as a document. Raises InputError for any that a stored run cannot take."""
    pairs = parse_pairs(arguments)
    for key, _ in pairs:
        if not (key in CHANGEABLE or key.startswith("launcher.") or OTHER_TABLE_KEY.fullmatch(key)):
            raise InputError(f"{key} would change the results. Set only: {', '.join(CHANGEABLE)}.")
    return anchored(as_document(pairs, ["launcher"]), [Path.cwd()])
