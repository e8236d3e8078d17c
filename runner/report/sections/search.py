"""The trials of a search, and how a score depends on each setting."""

from __future__ import annotations

from itertools import accumulate

from runner.core.binning import spread_sample
from runner.core.wording import shown
from runner.report.blocks import Blocks, Figure, Grid, Panel, Section
from runner.report.board import brief
from runner.report.charts import MOST_LABELS, dots, first_of, labelled, line_chart
from runner.report.privacy import shown_errors
from runner.report.source import Record, Source, fields, grouped, pluck
from runner.report.vega import BLUE, GREY, ORANGE, Spec, amount, chart, layer, places, scale_for
from runner.report.wording import shortened

section = Section("Search")

_POINTS = 1_000
_MOST_LINES = 12


@section.part("trials")
def trials(run: Source) -> Blocks:
    records = run.records("trials")
    keys = [key for key in records[0] if key not in ("trial", "status", "rmse", "chosen", "error")]
    scored = [record for record in records if record["rmse"] is not None]
    yield trial_history({"Best so far": run})
    yield against_settings(sorted(scored, key=lambda r: r["rmse"]), keys, "rmse", "Inner RMSE")
    ordered = sorted(records, key=lambda record: (record["rmse"] is None, record["rmse"]))
    reading = (
        "Scored inside the saved model's training rows. Pruned and failed trials have no score."
    )
    yield Grid.of("Trials", reading, shown_errors(run, ordered), mark="chosen")


@section.part("fold_settings")
def fold_settings(run: Source) -> Blocks:
    reading = "The search is rerun in each outer fold. Choices that jump about matter little."
    records = [
        {key: _as_number(value) for key, value in r.items()} for r in run.records("fold_settings")
    ]
    yield Grid.of("Settings chosen in each fold", reading, records)


def _as_number(value: object) -> object:
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


def trial_history(runs: dict[str, Source]) -> Figure:
    lines, points = {}, []
    for label, run in runs.items():
        scored = [trial for trial in run.records("trials") if trial["rmse"] is not None]
        best = list(accumulate(pluck(scored, "rmse"), min))
        turns = [
            at for at in range(len(best)) if at in (0, len(best) - 1) or best[at] < best[at - 1]
        ]
        lines[label] = [scored[at]["trial"] for at in turns], [best[at] for at in turns]
        points += scored
    kept = [points[at] for at in spread_sample(len(points), _POINTS)]
    x, y = amount("x", "Trial", whole=True), amount("y", "Inner RMSE")
    columns = fields(kept, x="trial", y="rmse")
    behind = layer(dots(len(kept)) | {"color": GREY}, columns, x=x, y=y)
    spec = line_chart(lines, x, y, behind, interpolate="step-after")
    reading = "Grey points are trials. If the best so far is still falling at the end, allow more."
    return Figure("Trial history", reading + first_of(len(points), "trials", _POINTS), spec, "full")


def against_settings(records: list[Record], keys: list[str], score: str, title: str) -> Figure:
    """A panel for each setting. `records` are in order, best first."""
    panels = []
    for key in keys:
        own = [record for record in records if record[key] is not None]
        if len(values := set(pluck(own, key))) > 1:
            others = [other for other in keys if other != key]
            is_numeric = all(type(value) in (int, float) for value in values)
            draw = _along_number if is_numeric and len(values) > 2 else _along_labels
            panels.append(Panel(draw(own, key, others, score, title), key))
    reading = "Orange marks the best. A setting matters if the score moves with it."
    reading += first_of(len(records), "points", _POINTS)
    return Figure(
        "Score against each setting", reading, panels, "gallery" if panels[2:] else "full"
    )


def _sampled(records: list[Record]) -> list[Record]:
    """The best, and a sample of the rest."""
    return [records[0], *(records[at + 1] for at in spread_sample(len(records) - 1, _POINTS - 1))]


def _scattered(
    records: list[Record], columns: dict[str, list[object]], keys: list[str], **axes: Spec
) -> list[Spec]:
    columns = columns | {"label": [shortened(brief(record, keys), 200) for record in records]}
    best = {name: values[:1] for name, values in columns.items()}
    return [
        layer(dots(len(records)), columns, **axes),
        layer({"type": "circle", "size": 90, "opacity": 1, "color": ORANGE}, best, **axes),
    ]


def _along_number(
    records: list[Record], key: str, others: list[str], score: str, title: str
) -> Spec:
    kept, values = _sampled(records), pluck(records, key)
    x = amount("x", key, all(type(v) is int for v in values), **scale_for(values))
    y = amount("y", title, **scale_for(pluck(records, score)))
    # Runs that share every other setting are joined, unless that would make a tangle.
    families = grouped((r | {"family": brief(r, others)} for r in kept), "family")
    joined = [r | {"line": n} for n, own in enumerate(families.values()) for r in own]
    traces = fields(joined if len(families) <= _MOST_LINES else [], x=key, y=score, line="line")
    mark = {"type": "line", "color": BLUE, "opacity": 0.45, "strokeWidth": 1.2, "tooltip": None}
    return chart(
        layer(mark, traces, x=x, y=y, detail={"field": "line"}),
        *_scattered(kept, fields(kept, x=key, y=score), [key, *others], x=x, y=y),
        tips={"label": "", "y": title},
        height=200,
        zoom=True,
    )


def _along_labels(
    records: list[Record], key: str, others: list[str], score: str, title: str
) -> Spec:
    values = list(dict.fromkeys(pluck(records, key)))[:MOST_LABELS]
    kept = _sampled([record for record in records if record[key] in values])
    columns = {"at": [values.index(record[key]) for record in kept], "x": pluck(kept, score)}
    x = amount("x", title, **scale_for(pluck(records, score)))
    points = _scattered(kept, columns, [key, *others], x=x, y=places("at", len(values)))
    return labelled(list(map(shown, values)), *points, tips={"x": title}, letters=20)
