"""Actual values and predictions along the dates of a time split, or along the file."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np, pa
from foldwise.report.blocks import Blocks, Figure
from foldwise.report.content.misses import id_columns
from foldwise.report.drawing.charts import Lines, cut_note, line_chart
from foldwise.report.drawing.theme import GREY, PALETTE
from foldwise.report.drawing.vega import x_axis, y_axis
from foldwise.report.view import FolderView

_ROWS_IN_ORDER = 200
_DATES = 400


def rows_in_order(run: FolderView) -> tuple[list[int], str]:
    """Where in predictions.csv a sample of the test rows lies, and a sentence on the sample."""
    [rows] = run.arrays("predictions", "row")
    # With repeats, the rows start over.
    count = int(np.argmax(np.append(np.diff(rows) <= 0, True))) + 1
    note = cut_note(count, "test rows, sampled evenly", _ROWS_IN_ORDER)
    return spread_sample(count, _ROWS_IN_ORDER).tolist(), note


def over_time(runs: dict[str, FolderView]) -> Figure:
    """The actual values and some runs' predictions by date, averaged over each stretch of dates."""
    first = next(iter(runs.values()))
    lines = {"Actual": _by_date(first, "actual")}
    lines |= {label: _by_date(run, "predicted") for label, run in runs.items()}
    is_date = first.table("predictions")["time"].type == pa.string()
    x = x_axis(first.setting("split.column"))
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
    times = run.table("predictions")["time"].combine_chunks().dictionary_encode()
    distinct, [values] = times.dictionary.to_pylist(), run.arrays("predictions", column)
    if isinstance(distinct[0], str):  # The clock time, without any offset, in milliseconds.
        distinct = np.array([text[:19] for text in distinct], "datetime64[ms]").astype(np.int64)
    dates, places = np.unique(distinct, return_inverse=True)
    at = places[times.indices.to_numpy()]
    step = -(-len(dates) // _DATES)
    return dates[::step], np.bincount(at // step, values) / np.bincount(at // step)


def row_order(run: FolderView, lines: Lines, note: str) -> Blocks:
    """Actual values, which lead `lines`, and predictions along the file. Ratings have no order."""
    if not run.setting("dataset.user"):
        axes = x_axis("Row", whole=True), y_axis(run.target)
        spec = line_chart(lines, *axes, colours=[GREY, *PALETTE])
        caption = f"A stretch where the lines part shows a drift or a group that is missed. {note}"
        yield Figure("Actual and predicted in row order", caption, spec, "full")
