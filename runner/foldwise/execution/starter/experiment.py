"""Asking each proposer for its settings, and making sure that the result can run."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import fields, replace
from itertools import combinations
from pathlib import Path

from foldwise.config.building import dump
from foldwise.config.settings import Settings
from foldwise.core.errors import FoldwiseError
from foldwise.core.fixes import override
from foldwise.data.draft import Draft, Proposer
from foldwise.data.load import parse_file
from foldwise.data.sources.urls import is_database_url, is_url, redacted
from foldwise.execution.experiment import DataConfig
from foldwise.execution.starter.proposers.joins import with_main_table
from foldwise.execution.starter.text import as_yaml
from foldwise.execution.study import compose_study
from foldwise.execution.study_data import StudyData

_PATH_KEYS = ("path", "test_path")


def draft_experiment(config: DataConfig, folder: Path) -> str:
    """Draft the YAML of an experiment for this data. Its paths are relative to `folder`.

    If the experiment cannot run, as few optional proposals as possible are left out. If it cannot
    run without them either, that error is raised.
    """
    config = replace(config, dataset=with_main_table(config.dataset, config.limits))
    draft, optional = _proposed(config, ())
    if error := _obstacle(draft):
        remaining: Exception | None = None
        for left_out in (c for n in range(len(optional)) for c in combinations(optional, n + 1)):
            draft, _ = _proposed(config, left_out)
            if not (remaining := _obstacle(draft)):
                break
        else:
            raise remaining or error
        names = " and ".join(left_out)
        draft.note("", f"CHECK: the proposed {names} could not run, so it is left out. {error}")
    return as_yaml(_with_paths(draft, folder))


def _proposed(config: DataConfig, left_out: Collection[str]) -> tuple[Draft, list[str]]:
    """The draft, and the names of the optional proposers that changed it, the latest first."""
    file = parse_file(config.dataset, config.cleaning, config.data_folder, config.limits)
    draft, optional = Draft(config.data_folder, config.limits, file), list[str]()
    for name in "dataset", "limits":
        for key, value in _stated(getattr(config, name)).items():
            draft.set(f"{name}.{key}", value)
    for rule in dump(config.cleaning.rules):
        draft.add("cleaning.rules", rule)
    for kind in sorted(Proposer.options().values(), key=lambda kind: (kind.position, kind.name)):
        proposer, before = kind(), (list(draft.lines), list(draft.models))
        if kind.name not in left_out and proposer.applies_to(draft.dataset):
            proposer.propose(draft)
            if kind.is_optional and before != (draft.lines, draft.models):
                optional.insert(0, kind.name)
    return draft, optional


def _stated(settings: Settings) -> dict[str, object]:
    """The settings that differ from their defaults."""
    defaults = {setting.name: setting.default for setting in fields(settings)}
    return {k: v for k, v in dump(settings).items() if getattr(settings, k) != defaults[k]}


def _obstacle(draft: Draft) -> FoldwiseError | None:
    """The error that running the draft would meet before any model is fitted, if there is one."""
    dataset = draft.section("dataset")
    # The paths are passed as overrides, so that a password in a URL is never written down.
    paths = {f"dataset.{key}": dataset[key] for key in _PATH_KEYS if key in dataset}
    arguments = [override(*pair) for pair in (paths | {"data_dir": draft.data_dir}).items()]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "draft.yaml")
        path.write_text(as_yaml(_with_paths(draft, path.parent)), "utf-8")
        try:
            data = StudyData(compose_study(str(path), arguments).jobs)
            for number, job in enumerate(data.choose_defaults()):
                workspace = data.workspace(number)
                workspace.plan(job.experiment)
                task = workspace.task(job.experiment)
                for fold in workspace.folding(job.experiment).folds:
                    task.target.check_training_set(task.actual[fold.train])
        except FoldwiseError as error:
            return error
    return None


def _with_paths(draft: Draft, folder: Path) -> Draft:
    """A copy whose paths are as they should be written in a file in `folder`."""
    keys = [f"dataset.{key}" for key in _PATH_KEYS]
    lines = []
    for line in draft.lines:
        if line.key in keys:
            line = line._replace(value=_written(str(line.value), folder))
        elif line.key == "dataset.joins" and isinstance(join := line.value, dict):
            line = line._replace(value=join | {"path": _written(join["path"], folder)})
        lines.append(line)
    return replace(draft, lines=lines)


def _written(path: str, folder: Path) -> str:
    """Make a path relative to `folder`, if they are close enough to be moved together."""
    if is_url(path) or is_database_url(path):
        return redacted(path)
    with suppress(ValueError):  # On Windows there is no way from one drive to another.
        relative = Path(os.path.relpath(path, folder))
        if relative.parts.count("..") < 2:
            return relative.as_posix()
    return path
