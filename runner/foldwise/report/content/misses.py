"""The test rows with the largest errors, as a table and as highlighted points on a chart."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.report.blocks import DataTable
from foldwise.report.drawing.charts import diagonal, scatter
from foldwise.report.drawing.theme import ORANGE
from foldwise.report.drawing.vega import Spec, Values, chart, layer, line_mark
from foldwise.report.view import FolderView, Record

_WORST = 10
"""How many of the worst predictions are listed and highlighted."""
_SPREAD_BANDS, _BAND_ROWS = 10, 20
"""The most bands in which the residuals' spread is measured, and the fewest rows in each."""


def largest(sizes: Floats) -> Integers:
    """The positions of the `_WORST` largest values, in descending order."""
    sizes, cut = np.nan_to_num(sizes), max(len(sizes) - _WORST, 0)
    large = np.flatnonzero(sizes >= np.partition(sizes, cut)[cut])
    return large[np.argsort(-sizes[large], kind="stable")[:_WORST]]


def prediction_records(run: FolderView, at: Integers, name: str, values: Floats) -> list[Record]:
    """The lines of predictions.csv at positions `at`, with `values` added as the column `name`."""
    table = run.table("predictions")
    left_out = {"baseline", "cluster", *(f"p_{label}" for label in run.classes)}
    records: list[Record] = (
        table.select([n for n in table.column_names if n not in left_out]).take(at).to_pylist()
    )
    for record, value in zip(records, values[at].tolist(), strict=True):
        record[name] = value
        if isinstance(record.get("time"), str):
            record["time"] = record["time"][:19].removesuffix(" 00:00:00")
    return records


def worst_predictions(run: FolderView, name: str, misses: Floats) -> DataTable:
    """The table of the rows with the largest `misses`, whose column is called `name`."""
    caption = "Check these rows in the data: a large miss is often a wrong value."
    records = prediction_records(run, largest(np.abs(misses)), name, misses)
    return DataTable("The worst predictions", caption, records)


def id_columns(run: FolderView) -> list[str]:
    """The columns of predictions.csv that identify a row, such as its user and item."""
    names = run.setting("dataset.id"), "id", "user", "item"
    stored = set(run.table("predictions").column_names) - {"row", "actual", "predicted"}
    return [name for name in dict.fromkeys(names) if name in stored]


def scatter_with_misses(
    run: FolderView,
    x: Floats,
    y: Floats,
    axes: tuple[Spec, Spec],
    misses: Floats,
    guide: Spec | None = None,
) -> tuple[Spec, str]:
    """Draw a scatter plot of the test rows. Returns the chart and a note for its caption.

    Args:
        run: The run whose predictions are drawn.
        x: The horizontal position of each test row.
        y: Its vertical position.
        axes: The x axis and the y axis.
        misses: Each row's error. The largest are drawn as points even if the rest are binned.
        guide: The line about which residuals should lie. Without one, the diagonal is drawn.
    """
    points, note = scatter(x, y, axes, run.shows_rows, row=run.arrays("predictions", "row")[0])
    ids = {f"id{number}": name for number, name in enumerate(id_columns(run))}
    tips = {"row": "Row", **ids, "x": axes[0]["title"].strip(), "y": axes[1]["title"].strip()}
    marked = {}
    if run.shows_rows:
        rows = run.table("predictions").take(at := largest(np.abs(misses)))
        columns = {field: rows[name].to_pylist() for field, name in ({"row": "row"} | ids).items()}
        mark = {"type": "circle", "size": 44, "opacity": 1, "color": ORANGE}
        marked = layer(mark, columns | {"x": x[at], "y": y[at]}, x=axes[0], y=axes[1])
        note = f"The largest misses are orange. {note}"
    elif guide and (marked := _spread_lines(x, y, axes)):
        note += (
            " The orange lines count every row: two standard deviations either side of the mean."
        )
    tips["count"] = "Rows"
    return chart(points, guide or diagonal(points), marked, tips=tips, zoom=True), note


def _spread_lines(x: Floats, y: Floats, axes: tuple[Spec, Spec]) -> Spec:
    """Lines at the mean of `y` ± two standard deviations, along bands of `x`."""
    if (count := min(_SPREAD_BANDS, len(x) // _BAND_ROWS)) < 2:
        return {}
    bands = np.array_split(np.argsort(x, kind="stable"), count)
    columns: dict[str, Values] = {
        "x": [float(x[band].mean()) for band in bands] * 2,
        "y": [float(y[band].mean() + side * y[band].std()) for side in (-2, 2) for band in bands],
        "side": np.repeat([-1, 1], count),
    }
    return layer(line_mark(color=ORANGE), columns, x=axes[0], y=axes[1], detail={"field": "side"})
