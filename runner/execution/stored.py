"""The jobs of a stored run or sweep, ready to be run again."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner.config.building import build
from runner.config.documents import Document, merged, read_document
from runner.config.layers import override_layer
from runner.config.limits import Limits
from runner.config.overrides import parse_override
from runner.config.paths import anchored
from runner.errors import InputError
from runner.execution.experiment import Experiment
from runner.execution.study import Job
from runner.store.folder import Folder

_CHANGEABLE = ("dataset.path", "dataset.test_path", "data_dir", "jobs", "fail_fast", "launcher")


def stored_jobs(folder: Folder, arguments: Sequence[str] = (), trust: bool = False) -> list[Job]:
    """Nothing is composed or interpolated, since the folder may come from someone else."""
    changes = _changes(arguments)
    if folder.kind == "run":
        entries: list[Any] = [
            {"swept": {}, "config": read_document(folder.path / "config.yaml", Limits())}
        ]
    else:
        entries = json.loads((folder.path / "jobs.json").read_bytes())
    jobs = []
    for entry in entries:
        document = (folder.config if folder.kind == "sweep" else {}) | entry["config"]
        # Where it ran says nothing about where it may run now.
        document["launcher"] = {"name": "local"}
        experiment = build(Experiment, merged(document, changes))
        if not trust and (code := experiment.model.outside_code()):
            raise InputError(f"This run would import {code}. If you trust it, add --trust.")
        jobs.append(Job(experiment, entry["swept"]))
    return jobs


def changed_data(stored: list[dict[str, Any]], now: list[dict[str, Any]]) -> list[str]:
    """A line for each stored file whose content is not among those read now."""
    hashes = {file["sha256"] for file in now}
    return [
        f"{file['path']} had sha256 {file['sha256'][:12]}, but the data now has "
        + ", ".join(sorted(found[:12] for found in hashes))
        for file in stored
        if file["sha256"] not in hashes
    ]


def _changes(arguments: Sequence[str]) -> Document:
    pairs = [(o.key, next(iter(o.values), None)) for o in map(parse_override, arguments)]
    for key, _ in pairs:
        if key not in _CHANGEABLE and not key.startswith("launcher."):
            raise InputError(f"{key} would change the results. Set only: {', '.join(_CHANGEABLE)}.")
    layer = override_layer(pairs, ["launcher"])
    named = {group: {"name": option} for group, option in layer.choices.items()}
    return merged(anchored(layer.settings, [Path.cwd()]), named)
