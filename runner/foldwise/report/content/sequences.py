"""Charts of actual and predicted values over time, or in the order of the file's rows."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np, pa
from foldwise.report.blocks import Blocks, Figure
from foldwise.report.content.misses import id_columns
from foldwise.report.drawing.charts import Lines, line_chart, truncation_note
from foldwise.report.drawing.theme import GREY, PALETTE
from foldwise.report.drawing.vega import x_axis, y_axis
from foldwise.report.view import FolderView

_ROWS_IN_ORDER = 200
"""How many test rows a chart in row order samples, so that its lines stay readable."""
_DATES = 400
"""The most points on a line over time. Neighbouring dates are averaged to stay within it."""


def rows_in_order(run: FolderView) -> tuple[list[int], str]:
    """The positions in predictions.csv of an even sample of test rows, and a note on the sample."""
    [rows] = run.arrays("predictions", "row")
    # With repeated cross-validation the row numbers start again, so use the first repeat.
    count = int(np.argmax(np.append(np.diff(rows) <= 0, True))) + 1
    note = truncation_note(count, "test rows, sampled evenly", _ROWS_IN_ORDER)
    return spread_sample(count, _ROWS_IN_ORDER).tolist(), note


def over_time(runs: dict[str, FolderView]) -> Figure:
    """Chart the actual values and each run's predictions by date."""
    first = next(iter(runs.values()))
    lines = {"Actual": _by_date(first, "actual")}
    lines |= {label: _by_date(run, "predicted") for label, run in runs.items()}
    is_date = first.table("predictions")["time"].type == pa.string()
    x = x_axis(first.setting("split.column") or first.setting("dataset.time"))
    x |= {"type": "temporal", "scale": {"type": "utc"}} if is_date else {}
    spec = line_chart(lines, x, y_axis(first.target), colours=[GREY, *PALETTE])
    spec["usermeta"]["dates"] = ["x"] if is_date else []
    caption = "A stretch where the lines part shows a drift or a season that is missed."
    if len(lines["Actual"][0]) < len(first.table("predictions")):
        caption += " Each point is the mean of the test rows from its date until the next."
    return Figure("Actual and predicted over time", caption, spec, "full")


def is_dated(run: FolderView) -> bool:
    """Whether the predictions have times, as those of a time split do."""
    names = run.table("predictions").column_names
    return run.setting("split.name") == "time" and "time" in names and "time" not in id_columns(run)


def _by_date(run: FolderView, column: str) -> tuple[Floats, Floats]:
    """The dates, and the mean of a column of predictions.csv from each date to the next."""
    times = run.table("predictions")["time"].combine_chunks().dictionary_encode()
    distinct, [values] = times.dictionary.to_pylist(), run.arrays("predictions", column)
    if isinstance(distinct[0], str):  # The clock time, without any offset, in milliseconds.
        distinct = np.array([text[:19] for text in distinct], "datetime64[ms]").astype(np.int64)
    dates, places = np.unique(distinct, return_inverse=True)
    at = places[times.indices.to_numpy()]
    step = -(-len(dates) // _DATES)
    return dates[::step], np.bincount(at // step, values) / np.bincount(at // step)


def row_order(run: FolderView, lines: Lines, note: str) -> Blocks:
    """Chart `lines`, of which the first is the actual values, by row. Skipped for ratings."""
    if not run.setting("dataset.user"):
        axes = x_axis("Row", whole=True), y_axis(run.target)
        spec = line_chart(lines, *axes, colours=[GREY, *PALETTE])
        caption = f"A stretch where the lines part shows a drift or a group that is missed. {note}"
        yield Figure("Actual and predicted in row order", caption, spec, "full")
