"""A first or last period that a table covers only in part, so that its total would be too low."""

from __future__ import annotations

from foldwise.core.arrays import Integers
from foldwise.core.lazy import np, pd
from foldwise.forecasting.observations import Observations
from foldwise.forecasting.periods import as_text

_UNUSUAL = 0.1
"""The share of whole periods that may start late or stop early, as those with a holiday do."""
_SLACK = 0.02
"""The last day of February lies this much earlier in its month than that of a long one, at most."""


def usual_span(seen: Observations) -> list[float]:
    """The part of a period that its rows nearly always span, as two shares of its length."""
    inner = _spans(seen).iloc[1:-1]
    if inner.empty:
        return [1, 0]
    first, last = inner["min"].quantile(1 - _UNUSUAL), inner["max"].quantile(_UNUSUAL)
    return [float(first) + _SLACK, float(last) - _SLACK]


def partial_periods(seen: Observations, span: list[float]) -> Integers:
    """The first period if its rows start after `span` does, and the last if they stop before it."""
    spans = _spans(seen)
    first, last = spans.iloc[:1], spans.iloc[-1:]
    return np.union1d(first.index[first["min"] > span[0]], last.index[last["max"] < span[1]])


def period_names(seen: Observations, periods: Integers) -> list[str]:
    return [as_text(time) for time in seen.layout.calendar.times(periods)]


def _spans(seen: Observations) -> pd.DataFrame:
    """For each period, how far through it the first and the last row with a target lie."""
    has_value = ~np.isnan(seen.actual)
    shares = seen.layout.calendar.progress(seen.frame[seen.layout.time][has_value])
    return pd.Series(shares).groupby(seen.periods[has_value]).agg(["min", "max"])
