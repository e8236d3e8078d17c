"""The trials of a search, and how a score depends on each setting."""

from __future__ import annotations

from functools import partial
from itertools import accumulate

from runner.core.binning import spread_sample
from runner.core.wording import shown
from runner.report.blocks import Blocks, DataTable, Figure, Panel, Section
from runner.report.charts import MOST_LABELS, cut_note, dots, label_chart, line_chart
from runner.report.leaderboard import settings_text
from runner.report.privacy import shown_errors
from runner.report.theme import GREY, ORANGE
from runner.report.vega import Spec, chart, layer, line_mark, ordinal, scale_for, x_axis, y_axis
from runner.report.view import FolderView, Record, chart_columns, pluck
from runner.report.wording import shortened

section = Section("Search", 70)

_POINTS = 1_000
_MOST_LINES = 12


@section.part("trials")
def trials(run: FolderView) -> Blocks:
    records, metric = run.records("trials"), run.metric_of("trials")
    name = metric.name
    keys = [key for key in records[0] if key not in ("trial", "status", name, "chosen", "error")]
    scored = sorted((r for r in records if r[name] is not None), key=lambda r: metric.loss(r[name]))
    yield trial_history({"Best so far": run})
    yield against_settings(scored, keys, name, f"Inner {metric.label}")
    ordered = scored + [record for record in records if record[name] is None]
    caption = "Scored inside the saved model's training rows, unless pruned or failed."
    yield DataTable("Trials", caption, shown_errors(run, ordered), mark="chosen")


@section.part("fold_settings")
def fold_settings(run: FolderView) -> Blocks:
    caption = "The search is rerun in each outer fold. Choices that jump about matter little."
    records = [
        {key: _as_number(value) for key, value in r.items()} for r in run.records("fold_settings")
    ]
    yield DataTable("Settings chosen in each fold", caption, records)


def _as_number(value: object) -> object:
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


def trial_history(runs: dict[str, FolderView]) -> Figure:
    """The best score so far of some searches, over their trials."""
    lines, points, metric = {}, [], next(iter(runs.values())).metric_of("trials")
    for label, run in runs.items():
        scored = [trial for trial in run.records("trials") if trial.get(metric.name) is not None]
        best = list(accumulate(pluck(scored, metric.name), partial(min, key=metric.loss)))
        turns = [n for n in range(len(best)) if n in (0, len(best) - 1) or best[n] != best[n - 1]]
        lines[label] = [scored[at]["trial"] for at in turns], [best[at] for at in turns]
        points += scored
    kept = [points[at] for at in spread_sample(len(points), _POINTS)]
    x, y = x_axis("Trial", whole=True), y_axis(f"Inner {metric.label}")
    columns = chart_columns(kept, x="trial", y=metric.name)
    behind = layer(dots(len(kept)) | {"color": GREY}, columns, x=x, y=y)
    spec = line_chart(lines, x, y, behind, interpolate="step-after")
    caption = "Grey points are trials. If the best is still improving at the end, allow more."
    note = cut_note(len(points), "trials", _POINTS)
    return Figure("Trial history", f"{caption} {note}", spec, "full")


def against_settings(records: list[Record], keys: list[str], score: str, title: str) -> Figure:
    """A panel for each setting. `records` are in order, best first."""
    panels = [
        Panel(_against_setting(own, key, [k for k in keys if k != key], score, title), key)
        for key in keys
        if len(set(pluck(own := [r for r in records if r[key] is not None], key))) > 1
    ]
    note = cut_note(len(records), "points", _POINTS)
    caption = f"Orange marks the best. A setting matters if the score moves with it. {note}"
    return Figure(
        "Score against each setting", caption, panels, "gallery" if panels[2:] else "full"
    )


def _against_setting(
    records: list[Record], key: str, others: list[str], score: str, title: str
) -> Spec:
    values, scale = list(dict.fromkeys(pluck(records, key))), scale_for(pluck(records, score))
    kept = [records[0], *(records[at + 1] for at in spread_sample(len(records) - 1, _POINTS - 1))]
    kept = [r | {"label": shortened(settings_text(r, [key, *others]), 200)} for r in kept]
    if len(values) == 2 or not all(type(value) in (int, float) for value in values):
        values = values[:MOST_LABELS]
        kept = [r | {"at": values.index(r[key])} for r in kept if r[key] in values]
        x, y = x_axis(title, **scale), ordinal("at", len(values))
        points = _points(chart_columns(kept, "at", "label", x=score), x, y)
        return label_chart(list(map(shown, values)), *points, tips={"x": title}, letters=20)
    x = x_axis(key, all(type(value) is int for value in values), **scale_for(values))
    y = y_axis(title, **scale)
    # Runs that share every other setting are joined, unless that would make a tangle.
    kept = [record | {"line": settings_text(record, others)} for record in kept]
    joined = kept if len(set(pluck(kept, "line"))) <= _MOST_LINES else []
    mark, columns = line_mark(opacity=0.45, strokeWidth=1.2), {"x": key, "y": score}
    lines = layer(
        mark, chart_columns(joined, "line", **columns), x=x, y=y, detail={"field": "line"}
    )
    points = _points(chart_columns(kept, "label", **columns), x, y)
    return chart(lines, *points, tips={"label": "", "y": title}, height=200, zoom=True)


def _points(columns: dict[str, list[object]], x: Spec, y: Spec) -> list[Spec]:
    """A point per record, with the first one marked as the best."""
    best = {name: values[:1] for name, values in columns.items()}
    mark = {"type": "circle", "size": 90, "opacity": 1, "color": ORANGE}
    return [layer(dots(len(columns["x"])), columns, x=x, y=y), layer(mark, best, x=x, y=y)]
