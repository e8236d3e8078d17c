"""What `monitor` found: whether to retrain, what has drifted, and the outcomes by period."""

from __future__ import annotations

from itertools import accumulate

from foldwise.core.wording import counted, listed, shown
from foldwise.report.blocks import Answer, Answers, Blocks, DataTable, Figure, Panel, Section
from foldwise.report.drawing.charts import (
    MAX_LABELS,
    bar_chart,
    interval_chart,
    label_chart,
    label_layer,
    line_chart,
    rule,
    truncation_note,
)
from foldwise.report.drawing.theme import BLUE, GREY, ORANGE
from foldwise.report.drawing.vega import Spec, layer, quantitative, series_colour, x_axis, y_axis
from foldwise.report.view import SMALLEST_GROUP, FolderView, Record, grouped, pluck
from foldwise.report.wording import shortened

outcomes = Section("Outcomes", 10, lambda view: view.folder.kind == "monitoring")
drift = Section("Drift", 11, outcomes.applies)

_LISTED, _DRAWN = 5, 12
"""How many drifted columns the first screen lists, and how many columns get a chart."""
_PREDICTIONS = {
    "drifted": "They have drifted.",
    "within chance": "They differ, but with so few rows or periods that may be chance.",
    "small": "They have not drifted.",
}

# A change may name a level or a value, and the table of shares does so throughout.
drift.allow("drift", keep=lambda view, lines: [line | {"change": None} for line in lines])
outcomes.allow(
    "period_scores",
    keep=lambda view, lines: [one for one in lines if one["rows"] >= SMALLEST_GROUP],
)


@outcomes.answers(position=10, is_aggregate=True)
def verdict(view: FolderView) -> Answers:
    retrain, has_drifted = view.manifest["retrain"], view.manifest["drifted"]
    is_unsure = any(line["verdict"] == "within chance" for line in view.records("drift"))
    unsure = "the rows or periods are too few to show a clear drift"
    steady = unsure if is_unsure else "nothing has drifted"
    if retrain:
        text = f"Retrain the model on recent rows. {_faults(view)}"
    elif retrain is not None:
        text = "There is no need to retrain. The outcomes show no clear loss since the test"
        text += ", although the rows have drifted." if has_drifted else f", and {steady}."
    else:
        lack = "there are no outcomes yet"
        if view.manifest["unscored"]:
            lack = "the outcomes cannot be scored"
        if view.has("period_scores"):
            lack = (
                "the outcomes are too few"
                if "value" in view.manifest["test"]
                else "it has no test score"
            )
        text = (
            f"The rows have drifted. Whether the model needs retraining is unknown, since {lack}."
            if has_drifted
            else f"{steady.capitalize()}. The model's accuracy is unchecked, since {lack}."
        )
    yield Answer("Verdict", text)


def _faults(view: FolderView) -> str:
    """What is wrong in the latest period or, failing that, in all the rows."""
    test, deciding = view.manifest["test"], view.records("period_scores", decides=True)
    line = next(one for one in deciding if one["worse"] or one["miscalibrated"])
    faults = []
    if line["worse"]:
        now, before = shown(line["value"]), shown(test["value"])
        faults.append(f"its {test['label']} is {now}, against {before} in its test")
    if line["miscalibrated"]:
        predicted, actual = (shown(line[key], 3) for key in ("mean_predicted", "mean_actual"))
        text = f"it predicts {predicted} on average, and the outcomes average {actual}"
        if view.manifest["prediction"]["classes"] > 2:
            text = f"its mean confidence is {predicted}, and the share that is right is {actual}"
        if line["slope"] is not None:
            text += f", with a slope of {shown(line['slope'], 2)} where 1 is right"
        faults.append(f"it is miscalibrated: {text}")
    where = (
        "On the new rows" if line is deciding[-1] else f"In the latest period, {line['period']},"
    )
    return f"{where} {', and '.join(faults)}."


@outcomes.answers("period_scores", position=20, is_aggregate=True)
def score(view: FolderView) -> Answers:
    line, test = view.records("period_scores")[-1], view.manifest["test"]
    if line["value"] is None:
        return
    text = f"{test['label']} {shown(line['value'])} on {counted(line['rows'], 'row')}."
    tiles = {f"{test['label']} now": shown(line["value"])}
    if "value" in test:
        text += f" The test's 95% interval was {shown(test['lower'])} to {shown(test['upper'])}."
        tiles[f"{test['label']} in the test"] = shown(test["value"])
    yield Answer("Score", text, tiles=tiles)


@drift.answers("drift", position=30, is_aggregate=True)
def moved(view: FolderView) -> Answers:
    lines, facts = view.records("drift"), view.manifest["prediction"]
    columns = [line for line in lines if line["column"] != "predicted"]
    for line in (line for line in lines if line["column"] == "predicted"):
        text = _PREDICTIONS[line["verdict"]]
        tiles = {}
        if "new" in facts:
            now, before = shown(facts["new"], 3), shown(facts["training"], 3)
            text += f" Their mean is {now}, and was {before} in training."
            tiles = {"Mean prediction now": now, "Mean prediction in training": before}
        elif line["drifted"] and line["change"]:
            text += f" The class {line['change']}."
        yield Answer("Predictions", text, tiles=tiles)
    drifted = [line for line in columns if line["drifted"]]
    items = [_column_item(line, facts["classes"] > 2) for line in drifted[:_LISTED]]
    if rest := drifted[_LISTED:]:
        items.append(f"Also {listed(pluck(rest, 'column'))}.")
    text = (
        f"{len(drifted) or 'None'} of {len(columns):,} {'have' if drifted[1:] else 'has'} drifted."
    )
    if unsure := [line["column"] for line in columns if line["verdict"] == "within chance"]:
        text += f" The change in {listed(unsure)} may be chance."
    yield Answer(
        "Columns", text, items, {"Columns that drifted": f"{len(drifted)} of {len(columns)}"}
    )


def _column_item(line: Record, has_many_classes: bool) -> str:
    text = shortened(line["column"]) + (f", {line['change']}." if line["change"] else ".")
    if line["effect"] is None:
        return text
    if has_many_classes:
        return f"{text} That moves {shown(line['effect'], 2)} of the probability between classes."
    verb = "raises" if line["effect"] > 0 else "lowers"
    return f"{text} That {verb} the mean prediction by {shown(abs(line['effect']), 2)}."


@outcomes.aggregate("period_scores")
def by_period(view: FolderView) -> Blocks:
    lines, test = view.records("period_scores"), view.manifest["test"]
    labels, behind = pluck(lines, "period"), []
    if "value" in test:
        ends = {"low": [test["lower"]], "high": [test["upper"]]}
        band = {"type": "rect", "color": GREY, "opacity": 0.2, "tooltip": None}
        behind = [
            layer(band, ends, x=quantitative("low"), x2={"field": "high"}),
            rule("x", test["value"]),
        ]
    spans = [(line["lower"], line["upper"]) for line in lines]
    colours = [ORANGE if line["worse"] else BLUE for line in lines]
    caption = "Each score with its 95% interval, over the test's in grey. Orange is clearly worse."
    scores = interval_chart(
        labels, pluck(lines, "value"), spans, test["label"], *behind, colours=colours
    )
    yield Figure("Score by period", caption, scores)
    if lines[-1]["mean_actual"] is not None:
        means = {"Predicted": pluck(lines, "mean_predicted"), "Actual": pluck(lines, "mean_actual")}
        caption = "The two means should agree."
        if view.manifest["prediction"]["classes"] > 2:
            caption = "The likeliest class's probability should match how often it is right."
        yield Figure("Calibration by period", caption, _paired_dots(labels, means, "Mean"))
    headings = {
        "period": "Period", "rows": "Rows", "value": test["label"], "lower": "From", "upper": "To",
        "worse": "Worse", "mean_predicted": "Mean predicted", "mean_actual": "Mean actual",
        "slope": "Slope", "miscalibrated": "Miscalibrated", "coverage": "Held by the 95% intervals",
    }  # fmt: skip
    records = [{heading: line[name] for name, heading in headings.items()} for line in lines]
    caption = "The verdict rests on the last line, and on the latest period with enough outcomes."
    yield DataTable("Outcomes by period", caption, records)


@drift.aggregate("drift")
def distances(view: FolderView) -> Blocks:
    lines, tolerance = view.records("drift"), view.manifest["tolerance"]
    some = lines[:MAX_LABELS]
    caption = (
        "The distance is the largest change in the share of rows within any range of values or set "
        f"of levels. Orange has drifted: it is at least {shown(tolerance)}, and beyond chance. "
        + truncation_note(len(lines), "columns")
    )
    bars = bar_chart(
        pluck(some, "column"), pluck(some, "distance"), "Distance", pluck(some, "drifted")
    )
    yield Figure("How far each column moved", caption, bars)
    some = sorted(
        (one for one in lines if one["effect"] is not None), key=lambda one: -abs(one["effect"])
    )
    caption = "The mean prediction, less what it would be if that column alone were as in training."
    title = "Effect on the mean prediction"
    bars = bar_chart(pluck(some, "column"), pluck(some, "effect"), title, pluck(some, "drifted"))
    yield Figure("How much that matters", caption, bars)
    headings = {
        "column": "Column", "distance": "Distance", "verdict": "Verdict",
        "change": "Largest change", "effect": "Effect", "importance": "Importance in the test",
    }  # fmt: skip
    records = [{heading: line[name] for name, heading in headings.items()} for line in lines]
    caption = (
        "A distance that is within chance is large, but the rows are too few to be sure of it."
    )
    yield DataTable("Drift by column", caption, records)


@drift.part("drift", "shares")
def distributions(view: FolderView) -> Blocks:
    bins, lines = grouped(view.records("shares"), "column"), view.records("drift")
    panels = [
        Panel(_distribution(bins[line["column"]]), line["column"], line["verdict"])
        for line in lines[:_DRAWN]
    ]
    caption = "For numbers, the share of rows up to each value. For text, the share of each level. "
    caption += truncation_note(len(lines), "columns", _DRAWN)
    yield Figure("Training and new rows", caption, panels, "gallery")


def _distribution(bins: list[Record]) -> Spec:
    sides = {"Training": "training", "New": "new"}
    ranges = [one for one in bins if one["upper"] is not None]
    if len(ranges) <= 3:
        bins = [one for one in bins if one["training"] or one["new"]]
        shares = {name: pluck(bins, key) for name, key in sides.items()}
        return _paired_dots(pluck(bins, "bin"), shares, "Share of rows", letters=22)
    # The outermost edges are the extremes, which would crowd the others together.
    inner = slice(1, -1)
    curves = {
        name: (pluck(ranges, "upper")[inner], list(accumulate(pluck(ranges, key)))[inner])
        for name, key in sides.items()
    }
    return line_chart(
        curves, x_axis("Value"), y_axis("Share of rows", zero=True), colours=[GREY, BLUE]
    )


def _paired_dots(
    labels: list[str], series: dict[str, list[float]], title: str, letters: int = 48
) -> Spec:
    """A row for each label, with a grey dot for the first series and a blue one for the second."""
    colour = series_colour(list(series), [GREY, BLUE])
    dot = {"type": "circle", "size": 70, "opacity": 0.9}
    layers = (
        label_layer(
            dot, labels, {"x": own, "series": [name] * len(own)}, x=x_axis(title), color=colour
        )
        for name, own in series.items()
    )
    return label_chart(labels, *layers, tips={"series": "", "x": title}, letters=letters)
