"""Checking configs with their own code loaded, and only if it is trusted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import TypeVar

from foldwise.config.building import dump
from foldwise.config.documents import Document
from foldwise.core.own_code import trusting
from foldwise.core.results import State
from foldwise.execution.code.references import outside_parts, plugin_path, refuse_untrusted
from foldwise.execution.code.snapshot import OwnCode, code_in_use, forget_other_plugins
from foldwise.execution.experiment import DataSections, Experiment
from foldwise.metrics.base import Metric
from foldwise.targets.base import Target

C = TypeVar("C", bound=DataSections)


def code_record(config: DataSections) -> State:
    """The `code` in the manifest of this config's run. It runs none of that code.

    It has a SHA-256 for each of the user's files and notebook definitions, and the version of each
    installed package. Inside a running study it describes the text that the study has read.
    """
    return code_of([config]).record()


def code_of(configs: Sequence[DataSections]) -> OwnCode:
    """The code that some checked configs need, under any values that their searches may try."""
    return OwnCode.of(sections_of(configs), (), code_in_use().modules)


@contextmanager
def loaded(documents: Sequence[Document], folders: Sequence[str], trust: bool) -> Iterator[OwnCode]:
    """Load the code that unchecked configs name. Without `trust`, refuse them if there is any."""
    if not trust:
        refuse_untrusted(documents)
    code = OwnCode.of(documents, folders)
    forget_other_plugins(code.plugins)
    with trusting(trust), code.imported():
        yield code


def with_plugins_in_use(config: C, named: OwnCode) -> C:
    """Add to `plugins` the parts that the user imported or defined, so that a replay finds them."""
    # Metrics and targets join a run without being named in its config.
    parts = [*outside_parts(config), *Metric.outside_options().values()]
    parts += Target.outside_options().values()
    paths = [plugin_path(part) for part in parts if not named.loads_plugin(part.__module__)]
    added = [path for path in dict.fromkeys(paths) if path and path not in config.plugins]
    return replace(config, plugins=(*config.plugins, *added)) if added else config


def sections_of(configs: Sequence[DataSections]) -> list[Document]:
    """Each distinct section of some configs and of their searches' variants, as a document."""
    variants = (
        recipe
        for config in configs
        if isinstance(config, Experiment)
        for _, recipe in config.search.variants(config)
    )
    sections = dict.fromkeys(
        (key.name, getattr(settings, key.name))
        for settings in (*configs, *variants)
        for key in fields(settings)
    )
    return [{key: dump(section)} for key, section in sections]
