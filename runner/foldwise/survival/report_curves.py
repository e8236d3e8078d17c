"""The report's Kaplan-Meier curves, and whether the predicted chances come true."""

from __future__ import annotations

from foldwise.parts import (
    Blocks,
    DataTable,
    Figure,
    Floats,
    FolderView,
    Integers,
    Panel,
    Record,
    Section,
    Spec,
    chart,
    diagonal_between,
    grouped,
    layer,
    line_mark,
    np,
    pluck,
    quantitative,
    series_colour,
    shortened,
    shown,
    x_axis,
    y_axis,
)
from foldwise.survival.brier import chance_column
from foldwise.survival.kaplan_meier import KaplanMeier
from foldwise.survival.report import is_duration

curves = Section("Survival", 16, is_duration)
fit = Section("Fit", 42.1, is_duration)
fit.allow_columns("predictions", "event")

_HEIGHT, _AXIS, _LINE = 220, 62, 15
"""In pixels: the height of a chart, of its axis below it, and of each line of numbers at risk."""
_BANDS, _BAND_EVENTS = 10, 20
"""The most bands of a calibration curve, and the fewest events for each."""
_MOST_TIMES = 3


@curves.part("kaplan_meier", "at_risk", "survival_groups")
def kaplan_meier(run: FolderView) -> Blocks:
    steps, counts, totals = (
        grouped(run.records(name), "column")
        for name in ("kaplan_meier", "at_risk", "survival_groups")
    )
    panels = [
        Panel(_curves(run, steps[name], counts[name]), name or "All rows", _log_rank(totals[name]))
        for name in [*filter(None, steps), None]
    ]
    caption = (
        "The share of the rows that have not had the event, with 95% intervals shaded, and the "
        "numbers still at risk below. The curves are not adjusted for the other columns."
    )
    yield Figure("Kaplan-Meier curves", caption, panels, "half" if panels[1:] else "full")
    caption = "The median is the time by which half had the event, if they were followed so long."
    lines = [
        own | {"column": own["column"] or "All rows"} for own in run.records("survival_groups")
    ]
    yield DataTable("Events by group", caption, lines)


def _log_rank(totals: list[Record]) -> str:
    if (p_value := totals[0]["log_rank_p_value"]) is None:
        return ""
    return "Log-rank p < 0.001" if p_value < 0.001 else f"Log-rank p = {p_value:.2g}"


def _curves(run: FolderView, steps: list[Record], counts: list[Record]) -> Spec:
    levels = list(grouped(steps, "level"))
    names = {level: shortened(level or "All", 14) for level in levels}
    if len(set(names.values())) < len(levels):
        names = {level: f"{n}. {name}" for n, (level, name) in enumerate(names.items(), 1)}
    colour, end = series_colour(list(names.values())), max(pluck(steps, "time"))
    x = x_axis(run.target, zero=True, domain=[0, end], nice=False)
    x["axis"] |= {"values": sorted(set(pluck(counts, "time"))), "labelFlush": False}
    y = y_axis("Share without the event", zero=True, domain=[0, 1])
    points = {"series": [names[step["level"]] for step in steps], "x": pluck(steps, "time")}
    points |= {
        "y": pluck(steps, "survival"),
        "low": pluck(steps, "lower"),
        "high": pluck(steps, "upper"),
    }
    stepped = {"interpolate": "step-after"}
    band = {"type": "area", "opacity": 0.14, "tooltip": None, **stepped}
    ends = {"y": quantitative("low"), "y2": {"field": "high"}, "color": colour}
    # The points carry the tooltips, so they are there although transparent.
    dot = {"type": "circle", "size": 36, "opacity": 1, "fillOpacity": 0}
    depths = {level: _HEIGHT + _AXIS + _LINE * at for at, level in enumerate(levels)}
    table = {
        "series": [names[count["level"]] for count in counts],
        "x": pluck(counts, "time"),
        "text": [f"{count['at_risk']:,}" for count in counts],
        "depth": [depths[count["level"]] for count in counts],
    }
    text = {"type": "text", "fontSize": 11, "y": {"expr": "datum.depth"}, "tooltip": None}
    labels: Record = {
        "text": ["At risk", *names.values()],
        "depth": [_HEIGHT + _AXIS - _LINE, *depths.values()],
    }
    beside = text | {
        "x": -6 - 4 * max(map(len, table["text"])),
        "align": "right",
        "color": "#4b5866",
    }
    return chart(
        layer(band, points, x=x, **ends),
        layer(line_mark(**stepped), points, x=x, y=y, color=colour),
        layer(dot, points, x=x, y=y, color=colour),
        layer(text, table, x=x, text={"field": "text"}, color=colour),
        layer(beside, labels, text={"field": "text"}),
        tips={"series": "", "x": run.target, "y": "Without the event", "low": "From", "high": "To"},
        height=_HEIGHT,
    )


@fit.aggregate("predictions")
def calibration(run: FolderView) -> Blocks:
    table, horizons = run.table("predictions"), run.manifest["target"]["horizons"]
    # A repeated split tests each row again, which must not narrow the intervals.
    once = np.unique(table["row"], return_index=True)[1]
    actual = np.column_stack(run.arrays("predictions", "actual", "event"))[once]
    weights, units = (
        run.arrays("predictions", name)[0][once] if name in table.column_names else None
        for name in ("weight", "cluster")
    )
    panels = []
    for at in np.unique(np.arange(1, _MOST_TIMES + 1) * len(horizons) // _MOST_TIMES).clip(1):
        [chances] = run.arrays("predictions", chance_column(horizon := horizons[at - 1]))
        bands = _bands(actual, chances[once], horizon, weights, units)
        panels.append(Panel(_calibration_chart(bands), f"By {shown(horizon)}"))
    caption = (
        "Test rows in bands of similar predicted chance, against the share of each band that had "
        "the event by then, by Kaplan-Meier, with 95% intervals. On the dashed line, the event is "
        "as common as the model says."
    )
    yield Figure("Calibration", caption, list({p.title: p for p in panels}.values()), "gallery")


def _bands(
    actual: Floats, chances: Floats, horizon: float, weights: Floats | None, units: Integers | None
) -> list[Record]:
    """Each band's mean chance `x`, and its observed share `y` from `low` to `high`."""
    events = int(actual[actual[:, 0] <= horizon, 1].sum())
    count, time, bands = min(events // _BAND_EVENTS, _BANDS), np.array([horizon]), []
    for rows in np.array_split(np.argsort(chances, kind="stable"), count) if count else ():
        own = None if weights is None else weights[rows]
        curve = KaplanMeier(actual[rows], own)
        [survival] = curve.survival(time)
        if survival and curve.times[-1] < horizon:  # No row of the band was followed so long.
            continue
        [low], [high] = curve.limits(time, None if units is None else units[rows])
        given = float(np.average(chances[rows], weights=own))
        bands.append(
            {"x": given, "y": float(1 - survival), "low": float(1 - high), "high": float(1 - low)}
        )
    return bands


def _calibration_chart(bands: list[Record]) -> Spec:
    if not bands:
        return {}
    columns = {name: pluck(bands, name) for name in bands[0]}
    x, y = x_axis("Mean predicted chance", zero=True), y_axis("Observed share", zero=True)
    span = {"type": "rule", "strokeWidth": 2, "opacity": 0.5, "tooltip": None}
    return chart(
        diagonal_between(0, max(columns["x"] + columns["y"])),
        layer(span, columns, x=x, y=quantitative("low"), y2={"field": "high"}),
        layer({"type": "circle", "size": 50, "opacity": 1}, columns, x=x, y=y),
        tips={"x": "Predicted", "y": "Observed", "low": "From", "high": "To"},
        height=200,
    )
