"""The tables and summary lines that describe a forecast run."""

from __future__ import annotations

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.lazy import np, pd
from foldwise.core.results import Output, Table, aggregate_line
from foldwise.core.wording import counted
from foldwise.forecasting.intervals import Errors, coverage
from foldwise.forecasting.panel import Panel
from foldwise.forecasting.periods import with_written_times
from foldwise.forecasting.saved import SavedForecast
from foldwise.task import Evaluation

LEVEL = 0.95
_DRAWN_SERIES, _DRAWN_PERIODS = 60, 400
"""The most series that series_paths.csv holds for the report, and the most past periods of each."""


def backtest_errors(saved: SavedForecast, evaluation: Evaluation) -> Errors:
    """The scaled errors of the test rows."""
    seen, tested = saved.history, evaluation.predictions
    sizes = np.abs(seen.actual[evaluation.rows] - tested["predicted"]) / tested["scale"]
    folds = np.repeat(np.arange(len(evaluation.folds)), [len(f.test) for f in evaluation.folds])
    return Errors(sizes, seen.series[evaluation.rows], folds, tested["horizon"])


def described(
    saved: SavedForecast, panel: Panel, forecast: Floats, evaluation: Evaluation
) -> Output:
    """Build forecasts.csv and series_paths.csv, with the scores in horizons.csv and series.csv."""
    season = f"a season of {panel.season:,}" if panel.season > 1 else "no season"
    summary = {
        "Series": aggregate_line(
            f"{len(panel.names):,}, over {counted(panel.length, 'period')}. Step: "
            f"{panel.calendar.step_name}, with {season}",
            "series",
        )
    }
    tables: dict[str, Table] = {}
    bands = None if saved.known else saved.bands(panel, forecast, LEVEL)
    if bands:
        tables["forecasts"] = with_written_times(saved.table(saved.history, panel, bands))
    order = np.arange(len(panel.names))
    if evaluation.folds:
        errors = backtest_errors(saved, evaluation)
        is_held = coverage(errors, panel.names, panel.horizon, LEVEL)
        by_horizon, by_series = (
            _scores(saved, evaluation, is_held, labels) for labels in (errors.ahead, errors.series)
        )
        by_series = by_series.sort_values("mase", ascending=False, kind="stable")
        order = np.append(by_series.index, np.setdiff1d(order, by_series.index))
        by_series.index = np.array(panel.names)[by_series.index]
        tables["horizons"] = by_horizon.reset_index(names="horizon")
        tables["series"] = by_series.reset_index(names="series")
        origins = counted(len(evaluation.folds), "origin")
        line = f"{origins}, each followed by {counted(panel.horizon, 'period')}"
        if len(evaluation.folds) > 1:
            line += f". The 95% intervals from earlier origins held {np.nanmean(is_held):.1%}"
        summary["Backtest"] = aggregate_line(line, "backtest")
    tables["series_paths"] = _paths(saved, panel, bands, evaluation, order[:_DRAWN_SERIES])
    return Output(tables, summary=summary)


def _scores(
    saved: SavedForecast, evaluation: Evaluation, is_held: Floats, labels: Integers
) -> pd.DataFrame:
    """The scores of the model and the baseline, for the test rows that share each label."""
    columns: Arrays = {}
    for prefix, own in ("", evaluation.predictions), ("baseline_", evaluation.baseline):
        sizes = np.abs(saved.history.actual[evaluation.rows] - own["predicted"])
        columns |= {f"{prefix}mase": sizes / own["scale"], f"{prefix}mae": sizes}
    grouped = pd.DataFrame(columns | {"coverage": is_held}).groupby(labels)
    return pd.concat([grouped.size().rename("rows"), grouped.mean()], axis=1)


def _paths(
    saved: SavedForecast,
    panel: Panel,
    bands: dict[str, Floats] | None,
    evaluation: Evaluation,
    drawn: Integers,
) -> Table:
    """A line for each recent and coming period of the `drawn` series, in their order."""
    seen, length, horizon = saved.history, panel.length, panel.horizon
    shown = min((len(evaluation.folds) + 1) * horizon + max(2 * panel.season, 12), _DRAWN_PERIODS)
    periods = np.arange(max(length - shown, 0), length + min(horizon, _DRAWN_PERIODS))
    rank = np.full(len(panel.names), -1)
    rank[drawn] = np.arange(len(drawn))
    names = ("actual", "backtest", "fold", "predicted", "lower", "upper")
    grids = {name: np.full((len(drawn), length + horizon), np.nan) for name in names}
    grids["actual"][:, :length] = panel.values[drawn]
    if evaluation.folds:
        errors = backtest_errors(saved, evaluation)
        is_drawn = rank[errors.series] >= 0
        cells = rank[errors.series[is_drawn]], seen.periods[evaluation.rows[is_drawn]]
        grids["backtest"][cells] = evaluation.predictions["predicted"][is_drawn]
        grids["fold"][cells] = errors.folds[is_drawn] + 1
    for name, band in (bands or {}).items():
        grids[name][:, length:] = np.where(panel.is_current[drawn, None], band[drawn], np.nan)
    return {
        "series": np.repeat(np.array(panel.names)[drawn], len(periods)),
        "time": np.tile(panel.calendar.times(periods), len(drawn)),
        **{name: grid[:, periods].ravel() for name, grid in grids.items()},
    }
