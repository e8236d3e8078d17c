"""Recognising a table of series, for `init` and for a run that did not ask for a forecast.

The thresholds here are judgements; no tuning is recorded.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations, islice
from typing import NamedTuple

from foldwise.config.settings import Columns
from foldwise.core.columns import normalise_name
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.data.cleaned import Cleaned
from foldwise.data.values.kinds import column_kind
from foldwise.forecasting.observations import Layout, Observations
from foldwise.forecasting.periods import Calendar

_TIME = re.compile(r"(.*[\W_])?(year|quarter|month|week|weekday|day|hour|date|time|period)|t|ds")
_FEWEST_PERIODS = 20
_FILLED = 0.5
"""The least share of all the series' periods that must have a row."""
_MOST_LABELS = 5
"""How many columns are tried as the names of the series, alone and in pairs."""


class FoundSeries(NamedTuple):
    """A table's rows, as regular series."""

    seen: Observations

    @property
    def season(self) -> int:
        return self.seen.layout.calendar.seasons[0]

    @property
    def horizon(self) -> int:
        """A first horizon to try: a season, or less if the history is short."""
        return min(max(self.season, 4), 24, (int(self.seen.periods.max()) + 1) // 5)

    def other_columns(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that say more than which series and period a row is."""
        layout = self.seen.layout
        own = (layout.target, layout.time, *layout.groups)
        return [name for name in names if name not in own and not is_named_like_time(name)]


def is_named_like_time(name: str) -> bool:
    return _TIME.fullmatch(normalise_name(name)) is not None


def find_series(data: Cleaned, times: Iterable[str]) -> FoundSeries | None:
    """The series of a numeric target along the first of the columns `times` that is regular."""
    frame, target = data.frame, str(data.dataset.target)
    if column_kind(frame[target]) != "number":
        return None
    for time in times:
        if frame[time].hasnans or (count := frame[time].nunique()) < _FEWEST_PERIODS:
            continue
        with suppress(InputError):
            calendar = Calendar.of(frame[time])
            for groups in _groupings(data, time, len(frame) / count):
                seen = Observations.of(frame, Layout(target, time, groups, calendar))
                is_filled = len(frame) >= _FILLED * len(seen.keys) * (seen.periods.max() + 1)
                if is_filled and np.diff(np.sort(seen.cells)).all():
                    return FoundSeries(seen)
    return None


def _groupings(data: Cleaned, time: str, rows_per_time: float) -> Iterator[Columns]:
    """The sets of columns that might name the series."""
    dataset, frame = data.dataset, data.frame
    if dataset.group_columns or rows_per_time == 1:
        yield dataset.group_columns
        return
    labels = (
        name
        for name in frame
        if name not in (time, dataset.target) and not is_named_like_time(name)
        if not frame[name].hasnans and 1 < frame[name].nunique() <= rows_per_time / _FILLED
    )
    tried = list(islice(labels, _MOST_LABELS))
    yield from (*combinations(tried, 1), *combinations(tried, 2))
