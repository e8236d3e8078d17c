"""Loading a dataset: reading its file, applying the cleaning rules and checking the result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foldwise.config.limits import Limits
from foldwise.core.arrays import Integers
from foldwise.core.columns import present, resolve
from foldwise.core.lazy import np, pd
from foldwise.core.results import Output, State, aggregate_line
from foldwise.core.wording import counted
from foldwise.data.cleaned import Cleaned
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.dataset import Dataset
from foldwise.data.formats.frames import FRAME, as_frame
from foldwise.data.formats.raw_table import ReadRequest
from foldwise.data.identifiers import row_name_columns
from foldwise.data.joins.joining import join_training_file, later_dates
from foldwise.data.joins.outcome import at_cutoffs, grouped_by_key
from foldwise.data.loading import checks
from foldwise.data.loading.after_rules import fill_ticks, number_ranges, tick_boxes
from foldwise.data.loading.counts import check_counts, expand
from foldwise.data.loading.findings import (
    column_issues,
    filtered_test_rows,
    issue_findings,
    target_findings,
)
from foldwise.data.loading.held_out import read_test_file
from foldwise.data.loading.labelled import non_answer_findings, with_codebooks
from foldwise.data.loading.ledger_tables import dropped_table, ledger_table, reading_summary
from foldwise.data.loading.new_rows import reading_state
from foldwise.data.loading.parsed_file import ParsedFile
from foldwise.data.loading.target_labels import learn_labels, padded_codes, resolve_labels
from foldwise.data.loading.totals import refuse_inner_total
from foldwise.data.loading.typed_table import read_values
from foldwise.data.sources.obtain import from_frame, obtain
from foldwise.data.values.kinds import column_kind


def load_data(
    dataset: Dataset,
    cleaning: Cleaning,
    data_dir: Path,
    limits: Limits,
    frame: pd.DataFrame | None = None,
    unused: tuple[str, ...] = (),
    only: tuple[str, ...] | None = None,
    codes: tuple[str, ...] = (),
    complete: tuple[str, ...] = (),
    sums_target: bool = False,
) -> Cleaned:
    """Read and clean a dataset.

    A column that seems misread stops the run only if a model could use it.

    Args:
        dataset: Where the data is, and how to read it.
        cleaning: The rules to apply.
        data_dir: Where named datasets and downloads are kept.
        limits: The limits on the file's size and the rules' expressions.
        frame: A table to use in place of the dataset's file.
        unused: Columns that no model will use.
        only: If given, the only features that a model may use.
        codes: Columns of levels or groups, whose distinct values must not be merged by parsing.
        complete: Columns in which a missing number or date drops the row.
        sums_target: Whether the target will be added up over rows, and so may be constant.
    """
    main = parse_file(dataset, cleaning, data_dir, limits, frame, codes)
    ledger = main.ledger
    learnt: list[State] = [{} for _ in cleaning.rules]
    ledger.clean(cleaning, learnt)
    columns = ledger.frame.columns.tolist()
    resolve(dataset.text, dict.fromkeys(main.raw.columns.tolist() + columns), "dataset.text")
    named = checks.with_real_names(grouped_by_key(dataset, columns), columns)
    checked = _with_declared_classes(named, main)
    used = _used(named, columns, unused, only)
    resolve(dataset.keep_codes, main.raw.columns, "dataset.keep_codes")
    class_labels = learn_labels(ledger.frame, named)
    ledger.findings += resolve_labels(ledger, named.target, class_labels)
    ledger.findings += non_answer_findings(main.table, ledger.made_from(used))
    ranges = number_ranges(ledger.frame, used)
    ticks = [
        name for name in tick_boxes(main.raw, ledger, ranges) if name not in named.number_columns
    ]
    _finish(main, checked, used, ticks, complete)
    if len(ledger.frame) < len(main.raw):
        ranges = number_ranges(ledger.frame, used)
    if not sums_target:
        checks.check_target_varies(ledger, named)
    is_amount = named.target is not None and column_kind(ledger.frame[named.target]) == "number"
    if is_amount and named.user is None and dataset.footer != 0:
        refuse_inner_total(main.table, main.raw, ledger.frame[named.target])

    row_names = row_name_columns(main.raw, main.table.headings)
    declared = present([*dataset.text, *named.labels, *main.table.text, *row_names], columns)
    declared.update(present(dataset.join_keys, columns), main.joins.get("summaries", ()))
    has_task = named.target is not None or named.user is not None
    examined = [name for name in (used if has_task else columns) if name not in declared]
    issues = column_issues(ledger, named, examined, ranges)
    findings = ledger.findings + issue_findings(issues, fatal=named.target is not None)
    if named.target is not None:
        findings += target_findings(ledger, named.target, used) + later_dates(ledger, named, used)
    state = reading_state(main, named, cleaning, learnt)
    state |= {"ticks": ticks, "ranges": ranges, "class_labels": class_labels}

    files = [main]
    if dataset.test_path is not None:
        wanted = [name for name in used if name not in row_names]
        files.append(read_test_file(main, cleaning, state, wanted, data_dir, limits))
        _finish(files[1], checked, used, ticks, complete)
        findings += [f for f in files[1].ledger.findings if f.kind != "reads_other_rows"]
        findings += filtered_test_rows(files[1].ledger, files[1].table.name)
    tables = {"cleaning": ledger_table(files), "dropped": dropped_table(files)}
    rows = [len(file.ledger.frame) for file in files]
    summary = dict(zip(("Read", "Tested on"), map(reading_summary, files), strict=False))
    cleaned = Cleaned(
        _combined(files, named),
        named,
        held_out=np.repeat([False, True], rows) if len(files) > 1 else None,
        files=[*(file.manifest_entry() for file in files), *main.other_files],
        output=Output(tables, findings, summary, ["cells and lines that could be misread"]),
        state=state,
        raw=_numbered(main.raw),
        row_names=tuple(name for name in row_names if name in ledger.frame),
        grades=_grades(main),
        **_target_source(main, named),
        instants={name: _instants(files, name) for name in ledger.context.utc_offsets},
    )
    if named.frequency is None:
        return cleaned
    return _expanded(cleaned, [expand(file.ledger, named, limits) for file in files], rows[0])


def parse_file(
    dataset: Dataset,
    cleaning: Cleaning,
    data_dir: Path,
    limits: Limits,
    frame: pd.DataFrame | None = None,
    codes: tuple[str, ...] = (),
) -> ParsedFile:
    """Read the data's values, leaving as text the columns that the rules will parse."""
    cleaning.admit(limits)
    text = cleaning.text_columns([*dataset.text, *dataset.labels]) | set(dataset.text)
    coded = cleaning.text_columns(codes) | set(dataset.join_keys)
    classes = {str(dataset.target)} if dataset.target_kind == "classes" else set()
    request = ReadRequest(
        dataset,
        limits,
        [*dataset.roles.values(), *text, *dataset.join_keys],
        text | coded | classes,
        list(dataset.roles.values()),
    )
    table = (
        obtain(request, data_dir) if frame is None else from_frame(as_frame(frame), FRAME, request)
    )
    table = at_cutoffs(with_codebooks(table, dataset), dataset)
    file = ParsedFile.of(table, dataset, lambda body: read_values(body, dataset, text, coded))
    if not dataset.joins:
        return file
    return join_training_file(file, table.columns, dataset, cleaning, limits, text)


def _with_declared_classes(dataset: Dataset, file: ParsedFile) -> Dataset:
    """A target that its file declares as categories is classes, even if they look like numbers."""
    is_declared = dataset.target in file.table.text and dataset.target_kind == "auto"
    return replace(dataset, target_kind="classes") if is_declared else dataset


def _used(
    dataset: Dataset, columns: list[str], unused: Sequence[str], only: Sequence[str] | None
) -> list[str]:
    """List the columns that a model may use: its features, target, weight and exposure."""
    if dataset.target is None or dataset.user is not None:
        only = ()
    features = set(columns) if only is None else present(only, columns)
    wanted = features - present(unused, columns) - {dataset.id}
    roles = dataset.target, *dataset.number_columns
    return [name for name in columns if name in wanted or name in roles]


def _finish(
    file: ParsedFile,
    dataset: Dataset,
    used: Sequence[str],
    ticks: Sequence[str],
    complete: Sequence[str],
) -> None:
    """Apply the built-in steps that follow the user's rules, and check the rows that remain."""
    fill_ticks(file.ledger, ticks)
    checks.drop_unusable(file.ledger, dataset)
    check_counts(file.ledger, dataset)
    checks.drop_incomplete(file.ledger, complete)
    checks.check_rows(file.ledger, file.table.name)
    checks.check_values(file.ledger, dataset, used)


def _combined(files: Sequence[ParsedFile], dataset: Dataset) -> pd.DataFrame:
    """Concatenate the main and test files, giving each id column one set of categories."""
    frames = [file.ledger.frame for file in files]
    labels = {}
    for name in dataset.labels:
        parts = [frame[name].array for frame in frames]
        ids = (
            pd.api.types.union_categoricals(parts, sort_categories=True) if parts[1:] else parts[0]
        )
        occurs = np.zeros(len(ids.categories) + 1, bool)
        occurs[ids.codes] = True
        ids = ids if occurs[:-1].all() else ids.set_categories(ids.categories[occurs[:-1]])
        labels[name] = ids if name in (dataset.user, dataset.item) else ids.astype("str")
    whole = pd.concat(frames) if frames[1:] else frames[0]
    return _numbered(whole.assign(**labels))


def _expanded(data: Cleaned, positions: list[Integers], main_rows: int) -> Cleaned:
    """Take the rows at `positions` of each file, and number them as the expanded files would."""
    rows = np.concatenate([own + main_rows * number for number, own in enumerate(positions)])
    index = pd.Index(np.concatenate([np.arange(1, len(own) + 1) for own in positions]), name="row")
    line = f"{counted(len(data.frame), 'line')}, which stand for {counted(len(rows), 'row')}"
    return replace(
        data,
        frame=data.frame.take(rows).set_axis(index),
        held_out=None if data.held_out is None else data.held_out[rows],
        output=data.output | Output(summary={"Frequencies": aggregate_line(line)}),
        instants={name: times.take(rows).set_axis(index) for name, times in data.instants.items()},
    )


def _grades(file: ParsedFile) -> dict[str, list[str]]:
    """Return the level order of each ordered categorical whose levels the cleaning left intact."""
    frame, origins = file.ledger.frame, file.ledger.origins
    return {
        name: levels
        for source, levels in file.table.grades.items()
        for name in frame
        if origins[name] == {source} and frame[name].dropna().isin(levels).all()
    }


def _target_source(file: ParsedFile, dataset: Dataset) -> State:
    """What the file says of the target's column: the code of each label, and the values' type."""
    if dataset.target is None or len(sources := file.ledger.origins[dataset.target]) != 1:
        return {}
    [source] = sources
    book = file.table.codebooks.get(source)
    labels = book.labels if book and book.as_levels else {}
    column = file.ledger.frame[dataset.target]
    is_unchanged = source in file.table.types and file.raw[source][column.index].equals(column)
    return {
        "target_codes": {label: code for code, label in labels.items()}
        or padded_codes(file, dataset),
        "target_type": file.table.types[source] if is_unchanged else "",
    }


def _instants(files: Sequence[ParsedFile], name: str) -> pd.Series:
    return _numbered(pd.concat(f.ledger.context.in_utc(f.ledger.frame[name]) for f in files))


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """Index the rows by `row`, which counts from 1."""
    return frame.set_axis((frame.index + 1).rename("row"))
