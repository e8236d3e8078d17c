"""The tables and summary lines that describe a forecast run."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, pd
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import counted
from foldwise.forecasting.panel import Panel
from foldwise.forecasting.saved import SavedForecast
from foldwise.task import Evaluation


def described(saved: SavedForecast, panel: Panel, evaluation: Evaluation) -> Output:
    """Build forecast.csv, with the backtest's scores in horizons.csv and series.csv."""
    seen, tables = saved.history, {}
    season = f"a season of {panel.season:,}" if panel.season > 1 else "no season"
    summary = {
        "Series": aggregate_line(
            f"{len(seen.keys):,} over {counted(panel.length, 'period')}; the step is one "
            f"{panel.calendar.step_name}, with {season}"
        )
    }
    if not saved.known:
        tables["forecast"] = saved.forecast(None, 0.95)
    if evaluation.folds:
        ahead, series = evaluation.predictions["horizon"], seen.series[evaluation.rows]
        actual = seen.frame[seen.layout.target].to_numpy()[evaluation.rows]
        tables["horizons"] = _scores(evaluation, actual, ahead).rename_axis("horizon").reset_index()
        by_series = _scores(evaluation, actual, series).sort_values(
            "mase", ascending=False, kind="stable"
        )
        by_series.insert(0, "series", np.array(seen.names)[by_series.index])
        tables["series"] = by_series.reset_index(drop=True)
    return Output(tables, summary=summary)


def _scores(evaluation: Evaluation, actual: Floats, labels: Integers) -> pd.DataFrame:
    """The errors of the model and the baseline, for the test rows that share each label."""
    errors = {}
    for prefix, own in ("", evaluation.predictions), ("baseline_", evaluation.baseline):
        size = np.abs(actual - own["predicted"])
        errors |= {f"{prefix}mase": size / own["scale"], f"{prefix}mae": size}
    grouped = pd.DataFrame(errors).groupby(labels)
    return pd.concat([grouped.size().rename("rows"), grouped.mean()], axis=1)
