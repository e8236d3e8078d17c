"""The stretch of time that a log covers, and findings on the rows that reach outside it."""

from __future__ import annotations

import math

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Finding, Harm, Note
from foldwise.data.joins.joined_file import JoinedFile
from foldwise.data.joins.rows import Times, time_text
from foldwise.data.joins.settings import DAY

_STRAY_SHARE = 0.01
"""Fewer events than this share, after a long silence, are taken for mistyped dates. A judgement."""
_TOLERATED_SHARE = 0.25
"""How much of a window may lie outside the log before that is reported. A judgement."""


class Coverage:
    """When the events of a log happened, whatever their keys."""

    def __init__(self, are_dates: bool, counts_days: bool) -> None:
        self.first, self.last, self.undated = math.inf, -math.inf, 0
        self._are_dates, self._unit = are_dates, DAY if are_dates else 1.0
        self._per_day = pd.Series(dtype=float) if counts_days else None

    def add(self, times: Floats) -> None:
        known = times[np.isfinite(times)]
        self.undated += len(times) - len(known)
        self.first, self.last = known.min(initial=self.first), known.max(initial=self.last)
        if self._per_day is not None:
            days = pd.Series(np.floor(known / self._unit)).value_counts(sort=False)
            self._per_day = self._per_day.add(days, fill_value=0)

    def end(self, silence: float) -> float:
        """The time of the last event, ignoring a stray few that follow a longer `silence`."""
        assert self._per_day is not None
        counts = self._per_day.sort_index()
        days, earlier = counts.index.to_numpy() * self._unit, counts.cumsum().to_numpy()[:-1]
        is_break = np.diff(days) > silence + self._unit
        is_break &= earlier > (1 - _STRAY_SHARE) * counts.sum()
        return float(days[is_break.argmax()]) if is_break.any() else self.last

    def next_day(self, time: float) -> str:
        """The start of the day after `time`, or the next whole number."""
        return time_text((time // self._unit + 1) * self._unit, self._are_dates)

    def report(self, file: JoinedFile, rows: Times, notes: list[Note]) -> None:
        """Add the findings on events with no time, and on windows that the log does not fill."""
        if self.undated:
            template = (
                "{count:event} in {file} have no {time}, so they are left out of every window. "
                "Fill in their times, if they should count."
            )
            fields = {"count": self.undated, "file": file.name, "time": file.join.time}
            file.findings.append(Finding("undated_events", template, harm=Harm.MODERATE, **fields))
        if not (windows := [w for w in file.join.lengths if math.isfinite(w.length)]):
            return
        longest = max(windows, key=lambda window: window.length)
        is_early = rows.values < self.first + (1 - _TOLERATED_SHARE) * longest.length
        if is_early.any():
            template = (
                "{file} starts on {start}, so it does not fill the {window} window of {count:row}. "
                "If there were earlier events, their counts are too low: leave those rows out, or "
                "use shorter windows."
            )
            start, count = time_text(self.first, rows.are_dates), int(is_early.sum())
            fields = {"file": file.name, "start": start, "window": longest.label, "count": count}
            file.findings.append(Finding("short_history", template, harm=Harm.MINOR, **fields))
        slack = max(_TOLERATED_SHARE * min(window.length for window in windows), self._unit)
        if (is_late := rows.values > self.last + slack).any():
            end = time_text(self.last, rows.are_dates)
            template = (
                "{file} ends on {end}, well before the time of {count:row}, so their recent events "
                "may be missing. Bring the file up to date, or leave those rows out."
            )
            count = int(is_late.sum())
            file.findings.append(
                Finding("stale_history", template, file=file.name, end=end, count=count)
            )
            template = "{file} ends on {end}, so this row's recent events may be missing"
            notes.append(Note("stale_history", is_late, template, file=file.name, end=end))
