"""Reading the file of `dataset.test_path`, in the same way as rows to predict."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

from foldwise.config.limits import Limits
from foldwise.core.columns import in_known_case, present
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.results import State
from foldwise.core.wording import listed
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.formats.raw_table import RawTable
from foldwise.data.joins.joining import file_columns, join_new_rows
from foldwise.data.loading.after_rules import refuse_missing_codes
from foldwise.data.loading.new_layout import lacking_from, read_new_file
from foldwise.data.loading.new_values import parse_like_training
from foldwise.data.loading.parsed_file import ParsedFile
from foldwise.data.loading.target_labels import resolve_labels
from foldwise.data.loading.typed_table import TypedTable
from foldwise.data.sources.obtain import from_path
from foldwise.data.values.kinds import column_kind


def read_test_file(
    main: ParsedFile,
    cleaning: Cleaning,
    state: State,
    used: list[str],
    data_dir: Path,
    limits: Limits,
) -> ParsedFile:
    """Read and clean the test file with what was learnt from the training file.

    Args:
        main: The training file, already cleaned.
        cleaning: The rules.
        state: What `reading_state` recorded of the training file.
        used: The columns that a model may use. An unreadable cell in one of them stops the run.
        data_dir: Where downloads are cached.
        limits: The limits on the file's size.
    """
    ledger, dataset = main.ledger, main.ledger.context.conventions.dataset
    labels = present(dataset.labels, ledger.frame.columns)
    sources = ledger.made_from([*used, *labels])
    needed = file_columns(sources, state) | set(main.joins.get("inputs", ()))
    read = partial(from_path, str(dataset.test_path), "dataset.test_path", data_dir=data_dir)
    table = read_new_file(read, state, needed, limits, {}, first=[replace(dataset, sample=None)])
    if lacking := lacking_from(table, needed):
        raise InputError(
            f"dataset.test_path: {table.name} has no column {listed(lacking)}. It needs the target "
            "and the features; to score rows that have no target, use `foldwise predict`."
        )
    strict = needed | {name for name, style in state["styles"].items() if "codes" in style}

    def values(body: RawTable) -> TypedTable:
        frame, context = parse_like_training(body, state, dataset)
        for bad in context.bad_cells:
            if strict.intersection(bad.columns):
                raise bad.error
        own = main.raw[list(state["kinds"])]
        absent = own.drop(columns=frame.columns).iloc[:0].reindex(frame.index)
        whole = pd.concat([frame, absent], axis=1)[own.columns]
        return TypedTable(whole, context.conventions, {})

    test = ParsedFile.of(table, dataset, values)
    join_new_rows(test.ledger, table, state, main.raw.columns, cleaning, limits)
    test = replace(test, raw=test.ledger.frame)
    test.ledger.context.key = "dataset.test_path"
    test.ledger.clean(cleaning, state["learnt"])
    test.ledger.findings += resolve_labels(test.ledger, state["target"], state["class_labels"])
    refuse_missing_codes(test.ledger, state, used)
    frame = test.ledger.frame
    for name in frame.columns.difference([*labels, state["target"]]):
        if column_kind(frame[name]) == column_kind(ledger.frame[name]) == "text":
            frame[name] = _in_trained_case(frame[name], ledger.frame[name])
    return test


def _in_trained_case(column: pd.Series, trained: pd.Series) -> pd.api.extensions.ExtensionArray:
    """Respell each level that differs from a training level only in letter case."""
    codes, levels = pd.factorize(column)
    respelt = pd.array(in_known_case(levels, trained.dropna().unique()), "str")
    return respelt.take(codes, allow_fill=True)
