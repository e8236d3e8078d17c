"""The scores, calibration and error rates of each subgroup, and any that is served worse."""

from __future__ import annotations

from foldwise.core.wording import counted, listed, shown
from foldwise.report.blocks import Answer, Answers, Blocks, DataTable, Figure, Panel, Section
from foldwise.report.drawing.charts import interval_chart, rule
from foldwise.report.drawing.theme import BLUE, ORANGE
from foldwise.report.privacy import AggregateView
from foldwise.report.view import FolderView, Record, grouped, pluck
from foldwise.report.wording import quoted, shortened

section = Section("Subgroups", 45)

_STATISTICS = {
    "mean_residual": ("Actual minus predicted", 0),
    "share_below": ("Share at or below the prediction", None),
    "calibration_gap": ("Actual share minus probability", 0),
    "calibration_slope": ("Calibration slope", 1),
    "confidence_gap": ("Accuracy minus confidence", 0),
    "positive_rate": ("Actual share of positives", None),
    "flagged_rate": ("Share flagged", None),
    "false_positive_rate": ("False positive rate", None),
    "false_negative_rate": ("False negative rate", None),
    "error_rate": ("Error rate", None),
}
"""The label of each figure that is not one of the run's metrics, and its ideal value if any."""
_TABLE_ONLY = ("positive_rate", "calibration_slope")
"""These are not charted. A small subgroup's slope is so uncertain that it would fill the axis."""


@section.answers("worst_subgroup", position=65, is_aggregate=True)
def served_worse(run: FolderView) -> Answers:
    [worst] = run.records("worst_subgroup")
    yield Answer("Weak spot", _sentence(run, worst))


def _sentence(run: FolderView, worst: Record) -> str:
    if worst["level"] is None:
        return (
            f"The errors are clearly larger in a withheld subgroup of {shortened(worst['column'])}."
        )
    return (
        f"Where {quoted(worst['column'])} is {shortened(worst['level'])} "
        f"({counted(worst['rows'], 'row')}), the {run.metrics[worst['metric']].label} is "
        f"{shown(worst['value'], 3)}, against {shown(worst['rest'], 3)} elsewhere."
    )


@section.answers("subgroups", position=64, is_aggregate=True)
def ranges(run: FolderView) -> Answers:
    """Say how far the main score varies within each column of `output.by`."""
    lines = run.records("subgroups", metric=run.metric.name)
    if not (run.setting("output.by") and lines):
        return
    items = []
    for column, own in grouped(lines, "column").items():
        ends = [pick(own, key=lambda line: line["value"]) for pick in (min, max)]
        low, high = (f"{shown(end['value'], 3)} ({shortened(end['level'])})" for end in ends)
        items.append(f"{quoted(column)}: " + (f"from {low} to {high}" if own[1:] else low))
    text = f"The test {run.metric.label} by level. The report has the intervals."
    yield Answer("Subgroups", text, items)


# Not "subgroups", since the report must still say so if all of that table is withheld.
@section.aggregate("metrics")
def subgroups(run: FolderView) -> Blocks:
    columns, withheld = grouped(run.records("subgroups"), "column"), _withheld_note(run)
    worst = next(iter(run.records("worst_subgroup")), {})
    for number, (column, lines) in enumerate(columns.items(), start=1):
        by_metric = grouped(lines, "metric")
        marked = worst["level"] if worst.get("column") == column else None
        names = [run.metric.name, *(name for name in _STATISTICS if name not in _TABLE_ONLY)]
        panels = [_panel(run, by_metric[name], marked) for name in names if name in by_metric]
        caption = (
            "Test rows, with 95% intervals. A dashed line marks the score on all rows, or the "
            "ideal. Among many subgroups, one interval in twenty misses by chance."
        )
        if marked is not None:
            caption += (
                f" {_sentence(run, worst)} That is more than chance, allowing for the "
                f"{counted(worst['compared'], 'subgroup')} compared, and the model explains less "
                "of the variation there. Those rows may need other features, or be noisier."
            )
        # Two names may differ only in characters that an anchor cannot hold.
        title = f"Subgroups {number}: " if len(columns) > 1 else "Subgroups: "
        yield Figure(f"{title}{shortened(column)}", f"{caption} {withheld}", panels, "gallery")
    records = [
        _row(run, column, own)
        for column, lines in columns.items()
        for own in grouped(lines, "level").values()
    ]
    caption = (
        "Each figure has its 95% interval in brackets, and is blank where it is undefined. "
        f"subgroups.csv has every metric. {withheld}"
    )
    if records:
        yield DataTable("Scores by subgroup", caption, records)
    elif withheld and run.setting("output.by"):
        yield DataTable("Scores by subgroup", withheld, [{"subgroups": "All are withheld."}])


def _label(run: FolderView, name: str) -> str:
    return run.metrics[name].label if name in run.metrics else _STATISTICS[name][0]


def _panel(run: FolderView, lines: list[Record], marked: str | None) -> Panel:
    name, labels = lines[0]["metric"], pluck(lines, "level")
    guide = run.scores()[name]["value"] if name in run.scores() else _STATISTICS[name][1]
    spec = interval_chart(
        labels,
        pluck(lines, "value"),
        [(line["lower"], line["upper"]) for line in lines],
        _label(run, name),
        {} if guide is None else rule("x", guide),
        colours=[ORANGE if label == marked else BLUE for label in labels],
        letters=32,
    )
    return Panel(spec, _label(run, name))


def _row(run: FolderView, column: str, lines: list[Record]) -> Record:
    """One subgroup's row of the table."""
    scores = {line["metric"]: line for line in lines}
    row = {"subgroup": f"{shortened(column)}: {shortened(lines[0]['level'])}"}
    row["rows"] = lines[0]["rows"]
    for name in *(metric.name for metric in run.headline_metrics), *_STATISTICS:
        if (line := scores.get(name)) is None:
            continue
        low, high = shown(line["lower"], 3), shown(line["upper"], 3)
        row[_label(run, name)] = shown(line["value"], 3) + (low and f" [{low}, {high}]")
        if name == run.metric.name:
            row[f"Baseline {run.metric.label}"] = line["baseline"]
    return row


def _withheld_note(run: FolderView) -> str:
    """A caption sentence on the subgroups that a report without rows leaves out."""
    if run.shows_rows or "subgroups" not in run.folder.table_names:
        return ""
    stored, kept = (
        {(line["column"], line["level"]) for line in lines}
        for lines in (run.folder.arrow("subgroups").to_pylist(), run.records("subgroups"))
    )
    if not (columns := sorted({column for column, _ in stored - kept})):
        return ""
    names = listed(map(shortened, columns))
    return (
        f"Withheld: {counted(len(stored - kept), 'subgroup')} of {names}. "
        f"A subgroup is shown only if every count behind its figures is at least "
        f"{run.smallest_group}, and a text column of more than two levels only if "
        "output.report_levels names it."
    )


def _shown_lines(view: AggregateView, records: list[Record]) -> list[Record]:
    """Keep the subgroups that may be named, and whose figures describe enough rows."""
    kept = []
    for column, lines in grouped(records, "column").items():
        if column in view.identifying_columns or column not in view.cleaned_columns():
            continue
        levels = sorted(grouped(lines, "level").values(), key=lambda own: own[0]["smallest_cell"])
        small = sum(own[0]["smallest_cell"] < view.smallest_group for own in levels)
        # What is withheld could be worked out from the totals, so it must add up to a large group.
        while 0 < sum(own[0]["smallest_cell"] for own in levels[:small]) < view.smallest_group:
            if (small := small + 1) > len(levels):
                break
        hidden = {own[0]["level"] for own in levels[:small]}
        kept += [line for line in lines if line["level"] not in hidden]
    return kept


def _shown_worst(view: AggregateView, records: list[Record]) -> list[Record]:
    """Give the worst subgroup's level and scores only if its own line is shown."""
    return [
        worst
        if view.records("subgroups", column=worst["column"], level=worst["level"])
        else {"column": worst["column"]}
        for worst in records
    ]


section.allow("subgroups", keep=_shown_lines, names_classes=True)
section.allow("worst_subgroup", keep=_shown_worst)
