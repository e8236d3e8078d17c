"""Pointing a stored run's joins or query at other files, for one prediction."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from foldwise.config.documents import merged
from foldwise.config.overrides import as_document, parse_override, parse_pairs
from foldwise.config.paths import OTHER_TABLE_KEY, anchored
from foldwise.core.results import State


def with_moved_files(state: State, arguments: Sequence[str]) -> tuple[State, list[str]]:
    """Apply the overrides that move a run's files to its reading state, and return the others."""
    others = []
    for word in arguments:
        key = parse_override(word).key
        section = "joins" if key.startswith("dataset.joins.") else "query"
        if section in state and (key == "dataset.path" or OTHER_TABLE_KEY.fullmatch(key)):
            change = anchored(as_document(parse_pairs([word])), [Path.cwd()])
            state = merged(state, {section: change})
        else:
            others.append(word)
    return state, others
