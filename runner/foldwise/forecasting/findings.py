"""Findings on series that are awkward to forecast."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from foldwise.core.arrays import Flags
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.core.results import Output
from foldwise.forecasting.panel import Panel
from foldwise.task import Evaluation

_MANY_GAPS = 0.05
"""A smaller share of missing periods, such as holidays, hardly changes a forecast."""


def checked(panel: Panel, evaluation: Evaluation) -> Output:
    """The findings on the whole history in `panel`."""
    findings = [*_gaps(panel), *_awkward_series(panel)]
    if not evaluation.folds:
        template = "The forecast has no intervals, since they come from a backtest. Use {fix}."
        findings.append(
            AggregateFinding("no_intervals", template, fix=Fix.setting("split", "time"))
        )
    return Output(
        findings=findings, checks=["missing periods", "short, ended or mostly zero series"]
    )


def _gaps(panel: Panel) -> Iterator[Finding]:
    spanned = int((panel.ends - panel.starts + 1).sum())
    if not (count := spanned - int(panel.is_seen.sum())):
        return
    template = (
        "The series have no value in {count:period} of {total:,}. Each is filled from the season "
        "or the period before it, and is not scored."
    )
    values, fields = panel.values[panel.is_seen], {"count": count, "total": spanned}
    harm = Harm.MODERATE if count > _MANY_GAPS * spanned else Harm.MINOR
    if (values <= 0).any():
        yield AggregateFinding("missing_periods", template, harm=harm, **fields)
        return
    template += (
        " No value is zero. If a period has no row because nothing happened, the forecasts are too "
        "high: use {fix}."
    )
    # Counts that often come as low as 1 would sometimes have been 0.
    harm = Harm.SERIOUS if np.mean(values == 1) > _MANY_GAPS and harm == Harm.MODERATE else harm
    fix = Fix.setting("forecast.gaps", "zero")
    yield AggregateFinding("missing_periods", template, harm=harm, fix=fix, **fields)


def _awkward_series(panel: Panel) -> Iterator[Finding]:
    def finding(kind: str, is_such: Flags, template: str, **fields: Any) -> Iterator[Finding]:
        if names := [panel.names[at] for at in np.flatnonzero(is_such)]:
            count = f"{len(names):,} of the {len(panel.names):,} series"
            yield Finding(kind, template, count=count, names=names[:20], **fields)

    counts, fewest = panel.is_seen.sum(axis=1), max(2 * panel.season, 8)
    yield from finding(
        "ended_series",
        ~panel.is_current,
        "No forecast is made for {count}, such as {names:3}, for lack of a recent row. If they go "
        "on, add their latest rows.",
    )
    yield from finding(
        "short_series",
        panel.is_current & (counts < fewest),
        "There are fewer than {fewest} values in {count}, such as {names:3}. That is too few to "
        "show a season or a trend, so treat their forecasts and intervals as rough.",
        fewest=fewest,
    )
    yield from finding(
        "intermittent_series",
        2 * (panel.values == 0).sum(axis=1) > counts,
        "Most values are zero in {count}, such as {names:3}. Their forecasts are average demand, "
        "but MASE and MAE would favour a forecast of zero. Compare models by RMSE, or forecast "
        "longer periods.",
    )
