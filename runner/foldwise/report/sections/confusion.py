"""The confusion matrix of the test, and one with a slider for the threshold of two classes."""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.core.wording import shown
from foldwise.report.blocks import Blocks, Figure, Section
from foldwise.report.content.thresholds import band_ends, class_codes, threshold_counts
from foldwise.report.drawing.charts import truncation_note
from foldwise.report.drawing.theme import INK
from foldwise.report.drawing.vega import Spec, chart, layer, literal, ordinal
from foldwise.report.view import FolderView
from foldwise.report.wording import percent, shortened

section = Section("Fit", 42.2, lambda run: bool(run.classes))
section.allow("decision")

_MAX_CLASSES = 12
"""A confusion matrix shows this many of the commonest classes."""


@section.aggregate("predictions")
def two_classes(run: FolderView) -> Blocks:
    if len(run.classes) != 2:
        return
    cuts = threshold_counts(run, run.weights if run.shows_rows else None).get(run.classes[1])
    if cuts is None:
        return
    used = next((line["threshold"] for line in run.records("decision")), 0.5)
    # A rare class is decided at low thresholds, which need finer steps.
    step = 0.01 if min(used, cuts.hits[-1] / cuts.called[-1]) >= 0.05 else 0.002
    thresholds = np.linspace(0, 1, round(1 / step) + 1)
    above = np.searchsorted(-cuts.thresholds, -thresholds)
    if not run.shows_rows:
        edges = np.append(0, band_ends(cuts, len(thresholds), run.smallest_group) + 1)
        above = edges[np.searchsorted(edges, above, "right") - 1]
    hits, alarms = (np.append(0, totals)[above] for totals in (cuts.hits, cuts.false_alarms))
    counts = np.array([[cuts.false_alarms[-1] - alarms, alarms], [cuts.hits[-1] - hits, hits]])
    counts = _rounded(counts.transpose(2, 0, 1), run.smallest_group)
    spec = _confusion_matrices(run.classes, counts, run.smallest_group)
    costs = run.setting("decision.costs")
    lines = [_consequences(*pair, costs) for pair in zip(thresholds.tolist(), counts, strict=True)]
    above_chart = {"x": {"expr": "width / 2"}, "y": -26, "lineBreak": "\n", "lineHeight": 16}
    mark = {"type": "text", "color": INK, "fontSize": 12, "tooltip": None} | above_chart
    columns = {"matrix": range(len(lines)), "text": lines}
    spec["layer"].append(layer(mark, columns, text={"field": "text"}))
    slider = {"input": "range", "min": 0, "max": 1, "step": step, "name": "Threshold "}
    start = round(round(used / step) * step, 3)
    spec["params"].append({"name": "threshold", "value": start, "bind": slider})
    for drawn in spec["layer"]:
        drawn["transform"].append({"filter": f"datum.matrix == round(threshold / {step})"})
    caption = (
        f"Test rows, with '{shortened(run.classes[1], 30)}' predicted above the threshold. It "
        "starts near the saved model's; move it to trade misses for false alarms. Each percentage "
        "is of its actual class."
    )
    if not costs:
        caption += " Set decision.costs to see the cost of each threshold."
    title = "Confusion matrix"
    if run.has("decision"):
        # The slider has fixed steps, and one threshold for all folds, so it cannot show the test.
        yield _as_tested(run)
        title = "What if the threshold changed?"
        caption += " Every fold gets this one threshold, so quote the confusion matrix instead."
    yield Figure(title, f"{caption} {_rounding_note(run)}", spec)


def _consequences(threshold: float, counts: Floats, costs: dict[str, float] | None) -> str:
    """Two lines on what a threshold leads to, from its confusion matrix."""
    (_, alarms), (misses, hits) = counts.tolist()
    total = float(counts.sum()) or 1
    figures = [
        f"{name} {percent(hits / (hits + wrong))}"
        for name, wrong in (("precision", alarms), ("recall", misses))
        if hits + wrong
    ]
    if costs:
        cost = costs["false_positive"] * alarms + costs["false_negative"] * misses
        figures.append(f"cost {shown(cost / total, 3)} per row")
    flagged = percent((hits + alarms) / total)
    return f"Threshold {threshold:.3g} flags {flagged} of the rows:\n{', '.join(figures)}"


@section.aggregate("predictions")
def many_classes(run: FolderView) -> Blocks:
    if len(run.classes) > 2:
        yield _as_tested(run)


def _as_tested(run: FolderView) -> Figure:
    """The matrix of the classes that the folds predicted, from which the test scores come."""
    size = len(run.classes)
    cells = class_codes(run, "actual") * size + class_codes(run, "predicted")
    counts = np.bincount(cells, run.weights if run.shows_rows else None, size**2).reshape(size, -1)
    drawn = np.sort(np.argsort(-counts.sum(axis=1))[:_MAX_CLASSES])
    labels = [run.classes[code] for code in drawn]
    shown = _rounded(counts[np.ix_(drawn, drawn)][None].astype(float), run.smallest_group)
    spec = _confusion_matrices(labels, shown, run.smallest_group)
    caption = "Test rows by their actual and predicted class. The right ones are on the diagonal."
    note = f"{truncation_note(size, 'classes', _MAX_CLASSES)} {_rounding_note(run)}"
    return Figure("Confusion matrix", f"{caption} {note}", spec, "half" if size <= 6 else "full")


def _rounding_note(run: FolderView) -> str:
    return "" if run.shows_rows else f"Rows are counted to the nearest {run.smallest_group}."


def _rounded(counts: Floats, least: int) -> Floats:
    """Hide counts under `least` as 0, and round the rest to a multiple of it.

    Without the rounding, a hidden count could be worked out from its class's total.
    """
    return np.where(counts < least, 0, least * np.round(counts / least)) if least > 1 else counts


def _confusion_matrices(labels: list[str], counts: Floats, least: int) -> Spec:
    """Draw `_rounded` confusion matrices on top of one another, for a filter to choose among."""
    size, shares = len(labels), counts / np.maximum(counts.sum(axis=2, keepdims=True), 1e-300)
    matrix, actual, predicted = np.indices(counts.shape).reshape(3, -1)
    pairs = zip(counts.ravel().tolist(), shares.ravel().tolist(), strict=True)
    texts = [f"{n:,.0f} ({share:.0%})" if size == 2 else f"{n:,.0f}" for n, share in pairs]
    if least > 1:
        texts = np.where(counts.ravel() > 0, texts, f"<{least}").tolist()
    cells = {"matrix": matrix, "x": predicted, "y": actual, "share": shares.ravel().round(3)}
    axes = {
        "x": ordinal("x", size, title=literal("Predicted"), labelAngle=0 if size < 5 else -90),
        "y": ordinal("y", size, title=literal("Actual")),
    }
    shade = {"field": "share", "type": "quantitative", "legend": None}
    fill = shade | {"scale": {"domain": [0, 1], "range": ["#f3f7fa", "#7db7dc"]}}
    text = {"type": "text", "color": INK, "fontSize": 14 if size < 5 else 11, "tooltip": None}
    return chart(
        layer({"type": "rect", "stroke": "white", "strokeWidth": 2}, cells, **axes, fill=fill),
        layer(text, cells | {"text": texts}, **axes, text={"field": "text"}),
        tips={"share": "Share of the actual class"},
        height=max(200, 26 * size),
        labels=[shortened(label, 14) for label in labels],
    )
