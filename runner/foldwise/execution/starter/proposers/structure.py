"""Finding the columns that say which rows belong together, and when each was observed.

The thresholds here are judgements; no tuning is recorded.
"""

from __future__ import annotations

import math
import re

from foldwise.core.columns import is_named_like_id, normalise_name
from foldwise.core.lazy import pd
from foldwise.data.copies import tied_pairs
from foldwise.data.dataset import Dataset
from foldwise.data.draft import Draft, Proposer
from foldwise.data.row_findings import row_findings
from foldwise.data.subjects import find_subjects
from foldwise.data.values.kinds import column_kind

_ENTITY = re.compile(r"subject|patient|participant|person|customer|user|student|household|player")
_PERIOD = re.compile(r"(.*[\W_])?(year|yr|quarter|month|week|day|date|time|wave|period|visit)s?|t")
_MEASURE = re.compile(r"(.*[\W_])?(age|hour|minute|dose)s?")
_LEAST_VALUES = 10
"""The fewest distinct values that a column needs to be proposed as the group or the time."""
_BEYOND_CHANCE = 10
"""In a panel, rows share both id and period at most once for this many times that chance gives."""


class Groups(Proposer):
    """Writes `dataset.group`, which keeps the rows of a subject on one side of the split."""

    name = "dataset.group"
    position = 60

    def applies_to(self, dataset: Dataset) -> bool:
        return dataset.user is None and dataset.group is None and dataset.frequency is None

    def propose(self, draft: Draft) -> None:
        data, effect = draft.data, "so they are kept together as a group"
        columns = {n: c for n, c in draft.free_columns.items() if n not in data.row_names}
        repeating = {name: column for name, column in columns.items() if _repeats(column)}
        named = (
            n for n in repeating if is_named_like_id(n) or _ENTITY.fullmatch(normalise_name(n))
        )
        dropped = tuple(draft.section("features").get("drop", ()))
        if name := next(named, None) or _panel_id(repeating, columns):
            draft.set("dataset.group", name, f"Several rows have the same {name}, {effect}.")
        elif (subjects := find_subjects(data, dropped)) and not subjects.are_copies:
            reason = f"CHECK: rows that share these values have similar targets, {effect}."
            draft.set("dataset.group", subjects.group, reason)


def _repeats(column: pd.Series) -> bool:
    return not column.hasnans and _LEAST_VALUES <= column.nunique() < 0.98 * len(column)


def _panel_id(repeating: dict[str, pd.Series], columns: dict[str, pd.Series]) -> str | None:
    """The id of a panel, balanced or not: a column that has no second row in the same period.

    Only the first such column counts. A later one is more likely a constant trait of the subject.
    """
    periods = {
        name: pd.factorize(column, use_na_sentinel=False)[0]
        for name, column in columns.items()
        if column_kind(column) == "date" or _PERIOD.fullmatch(normalise_name(name))
    }
    for name, column in repeating.items() if periods else ():
        is_label = column_kind(column) == "text" or (name not in periods and not (column % 1).any())
        if name in periods or not is_label or _MEASURE.fullmatch(normalise_name(name)):
            continue
        ids = pd.factorize(column)[0]
        for period in periods.values():
            by_chance = tied_pairs(ids) * tied_pairs(period) / math.comb(len(ids), 2)
            if by_chance >= _BEYOND_CHANCE * max(tied_pairs(ids * len(ids) + period), 1):
                return name
    return None


def _is_a_series(times: pd.Series) -> bool:
    """A number that repeats, such as a car's year, may only be what the file was sorted by."""
    return times.nunique() >= _LEAST_VALUES and (column_kind(times) == "date" or times.is_unique)


class Times(Proposer):
    """Writes `dataset.time` for rows in order of a date or with a period each, or offers it."""

    name = "dataset.time"
    position = 61

    def applies_to(self, dataset: Dataset) -> bool:
        return dataset.user is None and dataset.time is None

    def propose(self, draft: Draft) -> None:
        data = draft.data
        for finding in row_findings(data):
            draft.note("dataset", f"CHECK: {finding.message}")
        usable = {
            name: data.instants.get(name, column)
            for name, column in draft.free_columns.items()
            if name == data.time_column or column_kind(column) == "date"
            if not column.hasnans and column.nunique() > 1
        }
        order = usable.get(data.time_column or "")
        if order is not None and _is_a_series(order):
            reason = "The rows are in order of this, so later rows are predicted from earlier ones."
            draft.set("dataset.time", data.time_column, reason)
        elif name := next(iter(usable), None):
            question = "CHECK: if new rows will come later than these, test on later rows with:"
            draft.offer("dataset.time", name, question)
