"""The trials of a search, and how a score depends on each setting."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import accumulate

from foldwise.core.binning import spread_sample
from foldwise.core.wording import counted, listed, shown
from foldwise.report.blocks import Blocks, DataTable, Figure, Panel, Section
from foldwise.report.content.leaderboard import settings_text
from foldwise.report.content.setting_effects import setting_verdicts, tried_value
from foldwise.report.drawing.charts import (
    MAX_LABELS,
    band,
    dots,
    label_chart,
    line_chart,
    truncation_note,
)
from foldwise.report.drawing.theme import BLUE, GREY, ORANGE
from foldwise.report.drawing.vega import (
    Spec,
    chart,
    layer,
    line_mark,
    ordinal,
    scale_for,
    x_axis,
    y_axis,
)
from foldwise.report.privacy import without_errors
from foldwise.report.view import FolderView, Record, chart_columns, pluck
from foldwise.report.wording import shortened

section = Section("Search", 35)
section.allow("fold_settings", "search_space")
section.allow("trials", keep=without_errors)

TPE_STARTUP_TRIALS = 10
"""How many random trials Optuna's TPE sampler draws before it uses their scores."""
_POINTS = 1_000
"""The most trials in one chart."""
_MAX_LINES = 12
"""Points that share all other settings are joined only if that makes at most this many lines."""


@section.aggregate("trials")
def trials(run: FolderView) -> Blocks:
    records, metric = run.records("trials"), run.metric_of("trials")
    name = metric.name
    keys = [key for key in records[0] if key not in ("trial", "status", name, "chosen", "error")]
    scored = sorted((r for r in records if r[name] is not None), key=lambda r: metric.loss(r[name]))
    # An inner score is about as uncertain as the test score.
    error = run.scores().get(name, {}).get("std_error")
    yield _settings_table(run, keys, scored, error)
    yield trial_history({"Best so far": run})
    caption = "Orange marks the best, and the grey band one standard error either way."
    caption += f" {_unscored_note(records, name)}"
    figure = against_settings(scored, keys, name, f"Inner {metric.label}", error, caption)
    yield replace(figure, title="Inner score against each setting")
    ordered = scored + [record for record in records if record[name] is None]
    caption = "Scored inside the saved model's training rows, unless pruned or failed."
    yield DataTable("Trials", caption, ordered, mark="chosen")


def _unscored_note(trials: list[Record], score: str) -> str:
    """A caption sentence on the trials that a chart cannot show, since they have no score."""
    statuses = Counter(trial["status"] for trial in trials if trial.get(score) is None)
    kinds = " and ".join(f"{count:,} {status}" for status, count in statuses.items())
    return kinds and f"Not drawn, for lack of a score: {kinds} of {counted(len(trials), 'trial')}."


def _settings_table(
    run: FolderView, keys: list[str], scored: list[Record], error: float | None
) -> DataTable:
    ranges = {line["setting"]: line["range"] for line in run.records("search_space")}
    trials = [trial for trial in run.records("trials") if trial["status"] != "failed"]
    is_grid = run.setting("search.name") == "grid"
    with_values = [trial for trial in trials if None not in map(trial.get, keys)]
    verdicts = setting_verdicts(with_values, keys, run.metric_of("trials"), error, is_grid)
    records = [
        {"setting": key, "matters?": verdicts[key], "best": shown(tried_value(run, scored[0], key))}
        | {"searched": ranges.get(key), "tried": _tried(pluck(with_values, key))}
        for key in keys
    ]
    caption = (
        "A setting matters if its values part the trials' scores by more than a standard error, "
        "and by more than the other settings would by chance."
    )
    if run.setting("search.name") == "tpe":
        caption += f" TPE starts with {TPE_STARTUP_TRIALS} random draws."
        if len(trials) <= TPE_STARTUP_TRIALS:
            caption += " It learns only after those, so raise search.trials."
    return DataTable("Settings searched", caption, records)


def _tried(values: list[float | str]) -> str:
    """Summarise the values that were tried for one setting."""
    distinct = sorted(set(values))
    if len(distinct) <= 4 or isinstance(distinct[0], str):
        return listed(map(shown, distinct), 6)
    return f"{len(distinct):,} values from {shown(distinct[0])} to {shown(distinct[-1])}"


@section.aggregate("fold_settings")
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
    """Chart each search's best score so far against the trial number."""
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
    first = next(iter(runs.values())).scores().get(metric.name, {})
    noise = band("y", min(pluck(points, metric.name), key=metric.loss), first.get("std_error"))
    spec = line_chart(lines, x, y, behind, noise, interpolate="step-after")
    caption = "Grey points are trials. Gains within the band, one standard error, mean little."
    note = truncation_note(len(points), "trials", _POINTS)
    every = [trial for run in runs.values() for trial in run.records("trials")]
    note += f" {_unscored_note(every, metric.name)}"
    return Figure("Trial history", f"{caption} {note}", spec, "full")


def against_settings(
    records: list[Record],
    keys: list[str],
    score: str,
    title: str,
    error: float | None,
    caption: str,
) -> Figure:
    """Chart the score against each setting, in one panel per setting.

    Args:
        records: Trials or runs, with the best first.
        keys: The settings.
        score: The column that holds the score.
        title: The title of the score's axis.
        error: The standard error of the best score, which is drawn as a band.
        caption: The figure's caption.
    """
    panels = [
        _against_setting(own, key, [k for k in keys if k != key], score, title, error)
        for key in keys
        if len(set(pluck(own := [r for r in records if r[key] is not None], key))) > 1
    ]
    caption += f" {truncation_note(len(records), 'points', _POINTS)}"
    return Figure(
        "Score against each setting", caption, panels, "gallery" if panels[2:] else "full"
    )


def _against_setting(
    records: list[Record], key: str, others: list[str], score: str, title: str, error: float | None
) -> Panel:
    values, scale = list(dict.fromkeys(pluck(records, key))), scale_for(pluck(records, score))
    if error and error >= abs(records[0][score]):
        scale = {}  # The error band reaches zero, so the axis cannot be logarithmic.
    kept = [records[0], *(records[at + 1] for at in spread_sample(len(records) - 1, _POINTS - 1))]
    kept = [r | {"label": shortened(settings_text(r, [key, *others]), 200)} for r in kept]
    kept = [r | {"colour": ORANGE if r.get("tied_with_best") else BLUE} for r in kept]
    if len(values) == 2 or not all(type(value) in (int, float) for value in values):
        values, note = values[:MAX_LABELS], truncation_note(len(values), "values")
        kept = [r | {"at": values.index(r[key])} for r in kept if r[key] in values]
        x, y = x_axis(title, **scale), ordinal("at", len(values))
        points = _points(chart_columns(kept, "at", "label", "colour", x=score), x, y)
        noise = band("x", records[0][score], error)
        spec = label_chart(list(map(shown, values)), noise, *points, tips={"x": title})
        return Panel(spec, key, note)
    x = x_axis(key, all(type(value) is int for value in values), **scale_for(values))
    y = y_axis(title, **scale)
    # Join the points that share every other setting, unless there would be too many lines.
    kept = [record | {"line": settings_text(record, others)} for record in kept]
    joined = kept if len(set(pluck(kept, "line"))) <= _MAX_LINES else []
    mark, columns = line_mark(opacity=0.45, strokeWidth=1.2), {"x": key, "y": score}
    lines = layer(
        mark, chart_columns(joined, "line", **columns), x=x, y=y, detail={"field": "line"}
    )
    points = _points(chart_columns(kept, "label", "colour", **columns), x, y)
    noise = band("y", records[0][score], error)
    spec = chart(noise, lines, *points, tips={"label": "", "y": title}, height=200, zoom=True)
    return Panel(spec, key)


def _points(columns: dict[str, list[object]], x: Spec, y: Spec) -> list[Spec]:
    """A point per record, with the first one marked as the best."""
    best = {name: values[:1] for name, values in columns.items()}
    mark = {"type": "circle", "size": 90, "opacity": 1, "color": ORANGE}
    others = dots(len(columns["x"])) | {"color": {"expr": "datum.colour"}}
    return [layer(others, columns, x=x, y=y), layer(mark, best, x=x, y=y)]
