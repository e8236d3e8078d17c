"""Each series with its backtest and its forecast, and the scores by horizon and by series."""

from __future__ import annotations

from typing import Literal

from foldwise.core.lazy import np
from foldwise.core.wording import counted, shown
from foldwise.report.blocks import Answer, Answers, Blocks, DataTable, Figure, Panel, Section
from foldwise.report.drawing.charts import line_chart, ribbon, truncation_note
from foldwise.report.drawing.theme import BLUE, GREY, ORANGE
from foldwise.report.drawing.vega import Spec, chart, layer, line_mark, quantitative, x_axis, y_axis
from foldwise.report.view import FolderView, Record, grouped, pluck
from foldwise.report.wording import shortened

section = Section("Forecasts", 15, lambda view: view.folder.kind == "run")
section.allow("horizons", "combination")

_LINE = line_mark(point="transparent", tooltip={"content": "data"})
"""Its invisible points carry the tooltips."""
_FULL_WIDTH = 4
"""With up to this many series, each gets the whole width of the page."""


@section.answers(position=39, is_aggregate=True)
def performance(run: FolderView) -> Answers:
    if not (horizon := run.setting("forecast.horizon")):
        return
    text = f"The model forecasts “{run.target}” up to {counted(horizon, 'period')} ahead"
    if "mae" in run.scores():
        error = shown(run.scores()["mae"]["value"], 3)
        yield Answer("Predictions", f"{text}, and was off by {error} on average in the backtest.")
    else:
        yield Answer("Predictions", f"{text}. It has no backtest, and so no score.")


@section.answers("summary", position=52, is_aggregate=True)
def setup(run: FolderView) -> Answers:
    for topic in "Series", "Periods", "Backtest":
        if text := run.folder.summary_by_key.get(topic.lower()):
            yield Answer(topic, f"{text}.")


@section.part("series_paths")
def paths(run: FolderView) -> Blocks:
    scores = {str(line["series"]): line for line in run.records("series")}
    panels = []
    for name, lines in grouped(run.records("series_paths"), "series").items():
        note = ""
        if score := scores.get(str(name)):
            note = f"MASE {shown(score['mase'], 3)}; baseline {shown(score['baseline_mase'], 3)}"
        panels.append(Panel(_path(run, lines), shortened(str(name), 60), note))
    caption = "Grey is what happened."
    if scores:
        caption += " Orange is the backtest, with a line from each origin."
    if run.has("forecasts"):
        caption += " Blue is the forecast" + (", with its 95% interval." if scores else ".")
    else:
        caption += " The forecast needs the known columns' future: give it to `foldwise forecast`."
    if len(scores) > 1:
        caption += (
            f" The worst series come first. {truncation_note(len(scores), 'series', len(panels))}"
        )
    layout: Literal["full", "gallery"] = "full" if len(panels) <= _FULL_WIDTH else "gallery"
    yield Figure("Series and forecasts", caption.strip(), panels, layout)


def _path(run: FolderView, lines: list[Record]) -> Spec:
    """One series' recent values, its backtest, and its forecast."""
    times, x = pluck(lines, "time"), x_axis("")
    if is_date := isinstance(times[0], str):
        times = np.array(times, "datetime64[ms]").astype(np.int64).tolist()
        x |= {"type": "temporal", "scale": {"type": "utc"}, "axis": {"tickCount": 5}}

    def columns(name: str, **more: str) -> dict[str, list[float]]:
        kept = [at for at, line in enumerate(lines) if line[name] is not None]
        fields = {"y": name, **more}
        values = {field: [lines[at][own] for at in kept] for field, own in fields.items()}
        return {"x": [times[at] for at in kept], **values}

    band, y = columns("lower", high="upper"), y_axis(run.target)
    drawn = [ribbon(band["x"], band["y"], band["high"], x)]
    for name, colour in ("actual", GREY), ("backtest", ORANGE), ("predicted", BLUE):
        # A forecast of one period is a point, which a line would not show.
        is_point = name != "actual" and run.setting("forecast.horizon") == 1
        mark = {"type": "circle", "size": 40} if is_point else _LINE
        by_fold = {"detail": quantitative("fold")} if name == "backtest" else {}
        own = columns(name, fold="fold") if by_fold else columns(name)
        drawn.append(layer(mark | {"color": colour}, own, x=x, y=y, **by_fold))
    if len(band["x"]) == 1:
        ends = {"x": x, "y": y, "y2": {"field": "high"}}
        drawn[0] = layer({"type": "rule", "color": BLUE, "tooltip": None}, band, **ends)
    spec = chart(*drawn, tips={"x": "Time", "y": run.target}, height=170)
    return spec and spec | {"usermeta": spec["usermeta"] | {"dates": ["x"] if is_date else []}}


@section.aggregate("horizons")
def horizons(run: FolderView) -> Blocks:
    if len(records := run.records("horizons")) < 2:
        return
    ahead = pluck(records, "horizon")
    lines = {"Model": "mase", "Baseline": "baseline_mase"}
    axes = x_axis("Periods ahead", whole=True), y_axis("MASE")
    spec = line_chart(
        {label: (ahead, pluck(records, name)) for label, name in lines.items()},
        *axes,
        colours=[BLUE, GREY],
    )
    caption = "Errors usually grow with the horizon. Where the lines meet, the model adds nothing."
    yield Figure("Error by horizon", caption, spec)


@section.aggregate("combination")
def combination(run: FolderView) -> Blocks:
    records = [
        {"member": line["member"], "weight (%)": 100 * line["weight"]}
        | {"inner MASE": line["inner_mase"]}
        for line in run.records("combination")
    ]
    caption = "Each member's weight in the forecast, as a mean over the series."
    yield DataTable("Members of the combination", caption, records, layout="half")


@section.part("series")
def by_series(run: FolderView) -> Blocks:
    headings = {"series": "series", "rows": "periods tested", "mase": "MASE"}
    headings |= {"baseline_mase": "baseline MASE", "mae": "MAE", "baseline_mae": "baseline MAE"}
    if len(lines := run.records("series")) > 1:
        wins = sum(line["mase"] < line["baseline_mase"] for line in lines)
        caption = (
            f"The worst come first. The model beats the baseline in {wins:,} of {len(lines):,}."
        )
        records = [{text: line[name] for name, text in headings.items()} for line in lines]
        yield DataTable("Scores by series", caption, records)
