"""The keys under `dataset.joins` and `dataset.outcome`."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Literal, NamedTuple

from foldwise.config.settings import Between, Columns, Count, Settings
from foldwise.core.errors import InputError
from foldwise.core.wording import suggestion

DAY = 86_400e6
"""A day in microseconds, the unit in which dates are compared."""
_UNITS = {"min": DAY / 1440, "h": DAY / 24, "d": DAY, "w": 7 * DAY, "": 1.0}
_NUMBER = r"\d+(?:\.\d+)?"
READING_KEYS = (
    "member", "sheet", "table", "encoding", "separator", "skip", "header", "subheader", "footer",
    "decimal", "day_first",
)  # fmt: skip
"""The keys that a join shares with `dataset`, which say how to read its own file."""


class Window(NamedTuple):
    """A length of time, such as `30d`."""

    label: str
    length: float
    """In microseconds for dates, and as it was written for times that are numbers."""

    @classmethod
    def of(cls, text: str, key: str = "") -> Window:
        if text == "all":
            return cls(text, math.inf)
        match = re.fullmatch(rf"({_NUMBER}) ?({'|'.join(_UNITS)})", text)
        if not match or not float(match[1]):
            raise InputError(
                f"{key}: '{text}' is not a length of time. Write one such as 45min, 12h, 30d or "
                "4w, or a plain number if the times are numbers."
            )
        return cls(match[1] + match[2], float(match[1]) * _UNITS[match[2]])

    def suits(self, are_dates: bool) -> bool:
        """Whether it has a unit exactly if the times are dates. `all` suits either."""
        return math.isinf(self.length) or self.label[-1].isalpha() == are_dates


class TableFile(Settings):
    """A further file of a dataset, and how to read it."""

    path: str | None = None
    """The file, in any format that `dataset.path` takes. It is relative to the file that names it.
    """
    member: str | None = None
    """As `dataset.member`, for this file."""
    sheet: str | None = None
    """As `dataset.sheet`, for this file."""
    table: str | None = None
    """As `dataset.table`, for this file."""
    encoding: str | None = None
    """As `dataset.encoding`, for this file."""
    separator: str | None = None
    """As `dataset.separator`, for this file."""
    skip: Annotated[int, Between(0)] = 0
    """As `dataset.skip`, for this file."""
    header: bool | Count | None = None
    """As `dataset.header`, for this file."""
    subheader: Annotated[int, Between(0)] | None = None
    """As `dataset.subheader`, for this file."""
    footer: Annotated[int, Between(0)] | None = None
    """As `dataset.footer`, for this file."""
    decimal: Literal[".", ","] | None = None
    """As `dataset.decimal`, for this file."""
    day_first: bool | None = None
    """As `dataset.day_first`, for this file."""

    def check(self, key: str) -> None:
        if self.path is None:
            raise InputError(f"{key}.path needs a value: the file to read.")
        if "://" in self.path:
            raise InputError(
                f"{key}.path must be a file on this machine, since predictions read it again. "
                "Save it first. For a database, give its URL in dataset.path."
            )


class Join(TableFile):
    """Another file whose columns, or whose summarised events, are added to each row."""

    embedded: str | None = None
    """The name of data that needs no file. It is ignored once `path` is set."""
    name: str | None = None
    """What the joined columns start with. By default, the file's stem."""
    key: Columns
    """The column, or columns, whose values must match."""
    file_key: Columns = ()
    """The key's columns in the joined file, if they have other names there."""
    match: Literal["auto", "number", "text"] = "auto"
    """Whether the keys 007 and 7 match (`number`) or not (`text`). Under `auto` they do, unless one
    file holds both, which stops the run."""
    columns: Columns | None = None
    """The columns to add or summarise. By default, all those of a lookup, and the numeric ones of
    a history that are not named like ids."""
    time: str | None = None
    """The joined file's column that says when each event happened. It makes the join a history."""
    time_format: str | None = None
    """The format of `time`, as a `parse_date` rule takes it, such as `unix` or `%Y%m%d`."""
    windows: tuple[str, ...] = ()
    """How far back a history is summarised, such as `[12h, 30d, 4w, all]`. By default, `all`."""

    def __post_init__(self) -> None:
        # The name is stored, so that the columns keep theirs if the file is later given anew.
        object.__setattr__(self, "name", self.prefix)

    @property
    def prefix(self) -> str:
        """What the joined columns start with."""
        stem = PurePath(self.member or self.path or "").name.partition(".")[0]
        return self.name or self.table or stem or str(self.embedded).rpartition(".")[2]

    @property
    def is_history(self) -> bool:
        return self.time is not None or bool(self.windows)

    @property
    def lengths(self) -> list[Window]:
        """The windows of a history."""
        return list(dict.fromkeys(map(Window.of, self.windows or ["all"])))

    def check(self, key: str) -> None:
        if self.path is not None or self.embedded is None:
            super().check(key)
        if not self.key:
            raise InputError(f"{key}.key needs a value: the column that both files have.")
        if self.file_key and len(self.file_key) != len(self.key):
            raise InputError(f"{key}.file_key must name as many columns as {key}.key does.")
        for text in self.windows:
            if math.isfinite(Window.of(text, f"{key}.windows").length) and self.time is None:
                raise InputError(
                    f"{key}.time needs a value, for the window {text}: the column that says when "
                    "each event happened."
                )


class Outcome(Settings):
    """A target that is worked out from the events which follow each row's time."""

    history: str
    """The name of the join that holds the events."""
    window: str
    """How far ahead to look, such as `60d`. It starts at the row's time, and includes that."""
    value: Literal["none", "any", "count", "sum"]
    """The target: 1 if there is no event, 1 if there is any, their number, or their `column`'s sum.
    """
    column: str | None = None
    """The history's column that `sum` adds up."""
    cutoffs: tuple[str, ...] = ()
    """Times such as 2024-03-01. Each row is repeated at each of them, in a new column that
    `dataset.time` names. Without them, the file has that column."""
    since: str | None = None
    """The column of the time from which a row exists, such as the date of signing up. By default, a
    row counts only at the cutoffs after its first event."""
    until: str | None = None
    """The time up to which the history is complete. By default, that of its last event."""

    def check(self, key: str) -> None:
        if math.isinf(Window.of(self.window, f"{key}.window").length):
            raise InputError(f"{key}.window must have an end, such as 60d.")
        if (self.value == "sum") != (self.column is not None):
            raise InputError(f"{key}.column goes with the value `sum`. Give both or neither.")
        times = [moment(text, f"{key}.cutoffs") for text in self.cutoffs]
        if len(set(times)) < len(times):
            raise InputError(f"{key}.cutoffs holds the same time twice. Remove one.")
        if self.until is not None:
            moment(self.until, f"{key}.until")


def moment(text: str, key: str = "") -> float:
    """A number as it is, or an ISO date or time as microseconds since 1970."""
    if re.fullmatch(f"-?{_NUMBER}", text):
        return float(text)
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{key}: write '{text}' as year-month-day, such as 2024-03-01.") from None
    elapsed = time - datetime.fromisoformat("1970-01-01T00:00" + "Z" * bool(time.tzinfo))
    return float(round(elapsed.total_seconds() * 1e6))


def check_joins(joins: Sequence[Join], outcome: Outcome | None, time: str | None, key: str) -> None:
    """Raise InputError unless the joins, the outcome and `dataset.time` fit together."""
    names = [join.prefix for join in joins]
    for number, join in enumerate(joins):
        if names.index(join.prefix) < number:
            raise InputError(
                f"Two joins are called '{join.prefix}'. Give one a name of its own, in "
                f"{key}.joins.{number}.name."
            )
        if join.time is not None and time is None:
            raise InputError(
                f"The history '{join.prefix}' needs {key}.time, the column of each row's own time, "
                "so that only earlier events are counted."
            )
    timed = [join.prefix for join in joins if join.time is not None]
    if outcome is not None and outcome.history not in timed:
        raise InputError(
            f"{key}.outcome.history: no join with a time is called '{outcome.history}'. "
            + suggestion(outcome.history, timed)
        )
