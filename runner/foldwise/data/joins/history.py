"""A history: each row gets summaries of the events that have its key and came before its time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from foldwise.core.arrays import Flags, Floats
from foldwise.core.columns import is_named_like_code, is_named_like_id, present, resolve
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding, Harm
from foldwise.data.cleaning.find_issues import find_issue
from foldwise.data.cleaning.rules.parsing import ParseDate
from foldwise.data.joins.coverage import Coverage
from foldwise.data.joins.joined_file import Batch, JoinedFile
from foldwise.data.joins.rows import Matcher, Rows, Times, read_times
from foldwise.data.joins.settings import DAY, Outcome, Window
from foldwise.data.joins.timeline import Timeline
from foldwise.data.values.kinds import column_kind

_START, _NOW, _FIRST_WINDOW = range(3)
"""The positions of the edges that a timeline is given. Any outcome's end comes last."""


class Future(NamedTuple):
    """What a history says about each row's outcome."""

    times: Times
    total: Floats
    """The number of events in the outcome's window, or the sum of its column."""
    has_past: Flags
    """Whether any event came before the row."""
    coverage: Coverage


class History(NamedTuple):
    columns: pd.DataFrame
    is_unmatched: Flags
    future: Future | None


def summarise(rows: Rows, file: JoinedFile, outcome: Outcome | None) -> History:
    """Summarise each row's past and, if the `outcome` is declared from this file, its future."""
    join, matcher = file.join, Matcher(rows, file)
    events = timed_batches(file, matcher.dated)
    first = next(events)
    if file.is_training:
        _learn(rows, file, outcome, *first)
    ahead = [Window.of(outcome.window)] if outcome else []
    times = _row_times(rows, file, first[1], [*join.lengths, *ahead])
    names, summed = file.learnt["columns"], file.learnt["summed"] if outcome else []
    read = list(dict.fromkeys([*names, *summed]))

    # A row with no key gets a time line of its own, on which nothing happens.
    keys = np.where(matcher.index.numbers < 0, matcher.index.count, matcher.index.numbers)
    now = np.nan_to_num(times.values)
    edges = [now - np.inf, now, *(now - window.length for window in join.lengths)]
    timeline = Timeline(keys, [*edges, *(now + window.length for window in ahead)], len(read))
    coverage = Coverage(times.are_dates, counts_days=outcome is not None)
    events = chain([first], events)
    del first
    _scan(events, matcher, read, timeline, coverage)

    columns: dict[str, Floats] = {}
    for edge, window in enumerate(join.lengths, _FIRST_WINDOW):
        span = timeline.span(edge, _NOW)
        columns[f"count_{window.label}"] = timeline.count(span)
        for number, name in enumerate(names):
            for statistic, values in timeline.summaries(span, number).items():
                columns[f"{name}.{statistic}_{window.label}"] = values
    latest, future = timeline.latest(timeline.span(_START, _NOW)), None
    if join.time is not None:
        recency, unit = ("days_since_last", DAY) if times.are_dates else ("time_since_last", 1)
        columns[recency] = (now - latest) / unit
        coverage.report(file, times, rows.ledger.notes)
    if outcome:
        span = timeline.span(_NOW, len(edges))
        sums = [timeline.summaries(span, read.index(name))["sum"] for name in summed]
        future = Future(
            times, sums[0] if sums else timeline.count(span), ~np.isnan(latest), coverage
        )
    if (has_no_time := np.isnan(times.values)).any():
        columns = {name: np.where(has_no_time, np.nan, values) for name, values in columns.items()}
    return History(pd.DataFrame(columns, copy=False), matcher.unmatched()[0], future)


def _scan(
    events: Iterable[tuple[Batch, Times]],
    matcher: Matcher,
    names: Sequence[str],
    timeline: Timeline,
    coverage: Coverage,
) -> None:
    """Add the events to the timeline in their order, each batch while the next is being read."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(lambda: None)
        for batch, (times, *_) in events:
            numbers = matcher.find(matcher.keys(batch))
            coverage.add(times)
            is_used = (numbers >= 0) & np.isfinite(times)
            used = slice(None) if is_used.all() else np.flatnonzero(is_used)
            columns = [batch.frame[name].to_numpy()[used] for name in names]
            adding.result()
            adding = pool.submit(timeline.add, numbers[used], times[used], columns)
        adding.result()


def timed_batches(file: JoinedFile, dated: list[bool]) -> Iterator[tuple[Batch, Times]]:
    """Each batch with its events' times. Those of a history with no time are all 0."""
    name, form = file.join.time, file.join.time_format
    rule = ParseDate(columns=(), format=form) if form else None
    if rule:
        rule.check(f"{file.setting}.time_format")
    for batch in file.batches(dated, [name] if name and form else []):
        if name is None:
            yield batch, Times(np.zeros(len(batch.frame)), False, False)
            continue
        with file.naming_own_keys():
            times = read_times(batch.frame, min(present([name], batch.frame)), batch.context, rule)
        yield batch, times


def _learn(
    rows: Rows, file: JoinedFile, outcome: Outcome | None, batch: Batch, times: Times
) -> None:
    """Decide from the first batch which columns to summarise, and how fine its times are."""
    join, frame = file.join, batch.frame
    roles = present([*(join.file_key or join.key), *filter(None, [join.time])], frame)
    wanted = [outcome.column] if outcome and outcome.column else []
    summed = resolve(wanted, frame.columns, "dataset.outcome.column")
    other_keys = present([name for other in rows.dataset.joins for name in other.key], frame)
    names = []
    for name in (name for name in frame if name not in roles):
        is_named = join.columns is not None or name in summed
        is_label = is_named_like_id(name) or is_named_like_code(name) or name in other_keys
        if is_label and not is_named:
            continue
        is_number = column_kind(frame[name]) == "number"
        issue = find_issue(frame[name], batch.context)
        if issue and (issue.kind == "missing_code" if is_number else issue.holds == "number"):
            raise InputError(
                f"{file.setting}: the column {issue.description} Correct the file, or list such "
                "values in dataset.missing or dataset.not_missing. To do without the column, list "
                f"the others in {file.setting}.columns."
            )
        if is_named and not is_number:
            raise InputError(
                f"{file.setting}: '{name}' in {file.name} does not hold numbers, so it cannot be "
                "summarised. Leave it out, or summarise it with dataset.query."
            )
        names += [name] if is_number else []
    file.read_only({*roles, *names})
    known = times.values[np.isfinite(times.values)]
    whole_days = times.are_dates and not (known % DAY).any()
    file.learnt |= {"columns": names, "summed": list(summed), "whole_days": bool(whole_days)}


def _row_times(rows: Rows, file: JoinedFile, events: Times, windows: list[Window]) -> Times:
    """The time of each row, checked against those of the events and against the windows."""
    time, join = rows.dataset.time, file.join
    if join.time is None:
        if time is not None:
            template = (
                "The events in {file} have no time, so the {name} columns count all of them, even "
                "those after a row's {time}. The scores may rest on the future. Name the events' "
                "time column in {setting}.time."
            )
            fields = {"file": file.name, "name": join.prefix, "time": time, "setting": file.setting}
            file.findings.append(
                AggregateFinding("undated_events", template, harm=Harm.CRITICAL, **fields)
            )
        return Times(np.ones(len(rows.ledger.frame)), False, False)
    times = rows.times(str(time), "dataset.time")
    holds = {True: "dates", False: "numbers"}
    if times.are_dates != events.are_dates:
        raise InputError(
            f"dataset.time holds {holds[times.are_dates]}, but '{join.time}' in {file.name} holds "
            f"{holds[events.are_dates]}. To read numbers as dates, give their format in "
            f"{file.setting}.time_format, or in a parse_date rule for the rows."
        )
    for window in (window for window in windows if not window.suits(times.are_dates)):
        fix = "Give it a unit, as in 30d" if times.are_dates else "Write it as a plain number"
        raise InputError(
            f"{file.setting}: the window {window.label} does not suit times that are "
            f"{holds[times.are_dates]}. {fix}."
        )
    if times.have_zone != events.have_zone:
        template = (
            "Only one of {time} and {file} states a time zone, so the other's times are taken as "
            "UTC. If they are local times, events near a row's time may fall on its wrong side."
        )
        file.findings.append(AggregateFinding("one_time_zone", template, time=time, file=file.name))
    # An event that has only a date may have happened at any time of that day.
    return times._replace(values=times.values // DAY * DAY) if file.learnt["whole_days"] else times
