"""Applying value labels to the training file, and to later files in the same way."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from foldwise.core.columns import matching, present
from foldwise.core.fixes import Fix
from foldwise.core.messages import Finding
from foldwise.core.results import State
from foldwise.data.dataset import Dataset
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.values.codebook import Codebook


def with_codebooks(table: RawTable, dataset: Dataset) -> RawTable:
    """Decide how each labelled column of the training file is read, and read it so."""
    is_number = dataset.target_kind == "number" or dataset.user or dataset.trials
    numeric = (*dataset.number_columns, dataset.target if is_number else None)
    as_codes = present([*dataset.keep_codes, *filter(None, numeric)], table.columns)
    codebooks, columns = {}, dict(table.columns)
    for name, declared in table.value_labels.items():
        book = Codebook.learn(columns[name], declared, dataset.not_missing, name in as_codes)
        codebooks[name], columns[name] = book, book.read(columns[name], declared)
    levels = {name: book for name, book in codebooks.items() if book.as_levels}
    grades = {name: list(book.labels.values()) for name, book in levels.items() if book.is_ordinal}
    return replace(
        table,
        columns=columns,
        codebooks=codebooks,
        text=[*table.text, *levels],
        grades={**table.grades, **grades},
    )


def with_trained_codebooks(table: RawTable, state: State) -> RawTable:
    """Read the columns of a later file with the training file's codebooks."""
    if not state["codebooks"] and not table.value_labels:
        return table
    columns = dict(table.columns)
    for trained, found in matching(state["kinds"], table.columns).items():
        for name in found:
            declared = table.value_labels.get(name)
            if trained in state["codebooks"]:
                book = Codebook(**state["codebooks"][trained])
                columns[name] = book.read(columns[name], declared)
            elif declared and state["kinds"][trained] == "text":
                # Training had this column as plain text, which the labels should match.
                book = Codebook(declared.labels, as_levels=True)
                columns[name] = book.read(columns[name], declared)
    return replace(table, columns=columns)


def non_answer_findings(table: RawTable, sources: Collection[str]) -> list[Finding]:
    """Name the codes that became gaps in `sources`, the file's columns that a model may use."""
    found = {
        name: book
        for name, book in table.codebooks.items()
        if name in sources and book.non_answers_found
    }
    if not found:
        return []
    labels = list(
        dict.fromkeys(b.non_answers[code] for b in found.values() for code in b.non_answers_found)
    )
    template = (
        "In {columns}, the codes labelled {labels} are taken as gaps, since they are not answers. "
        "To keep them as values, use {fix}."
    )
    fix = Fix.adding("dataset.not_missing", labels)
    return [Finding("non_answers", template, columns=list(found), labels=labels, fix=fix)]
