"""ROC, precision-recall, gains and calibration curves, and the confusion matrix."""

from __future__ import annotations

from collections.abc import Callable

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.metrics.curves import Cuts
from foldwise.report.blocks import Blocks, DataTable, Figure, Section
from foldwise.report.content.misses import prediction_records
from foldwise.report.drawing.charts import diagonal_between, line_chart, rule, truncation_note
from foldwise.report.drawing.theme import INK, PALETTE
from foldwise.report.drawing.vega import Spec, chart, layer, literal, ordinal, x_axis, y_axis
from foldwise.report.view import FolderView
from foldwise.report.wording import shortened

section = Section("Fit", 42, lambda run: bool(run.classes))
section.allow("decision")

_POINTS = 200
"""The most points on a curve."""
_BANDS, _BAND_ROWS = 10, 20
"""The most bins of a calibration curve, and the fewest rows in each."""
_MAX_CLASSES = 12
"""A confusion matrix shows this many of the commonest classes."""
_MISTAKES = 10
"""How many of the most confident mistakes are listed."""


def _class_codes(run: FolderView, column: str) -> Integers:
    """Convert a column of class labels in predictions.csv to class numbers."""
    labels = run.table("predictions")[column].combine_chunks().dictionary_encode()
    values = run.manifest["target"]["values"]
    positions = np.array([values.index(label) for label in labels.dictionary.to_pylist()])
    return np.asarray(positions[labels.indices.to_numpy()])


def _threshold_counts(run: FolderView, weights: Floats | None) -> dict[str, Cuts]:
    """The counts at each threshold: for the positive class, or one-vs-rest for the commonest."""
    actual, labels = _class_codes(run, "actual"), run.classes
    sizes = np.bincount(actual, minlength=len(labels))
    drawn = [1] if len(labels) == 2 else sorted(np.argsort(-sizes)[: len(PALETTE)].tolist())
    columns = run.arrays("predictions", *(f"p_{label}" for label in labels))
    return {
        labels[code]: Cuts(columns[code], actual == code, weights)
        for code in drawn
        if 0 < sizes[code] < len(actual)
    }


def _band_ends(cuts: Cuts, most: int, least: int) -> Integers:
    """Group the thresholds into up to `most` bins of at least `least` rows. Returns their ends."""
    total = int(cuts.rows[-1])
    size, ends, done = max(total / most, least), [], 0
    while done + 2 * size <= total + 1e-9:
        ends.append(int(np.searchsorted(cuts.rows, done + size)))
        done = int(cuts.rows[ends[-1]])
    if ends and total - done < least:
        ends.pop()
    return np.array([*ends, len(cuts.rows) - 1])


@section.aggregate("predictions")
def curves(run: FolderView) -> Blocks:
    if not (by_class := _threshold_counts(run, run.weights)):
        return
    ends = {name: _band_ends(own, _POINTS, run.smallest_group) for name, own in by_class.items()}
    subject = f"'{shortened(run.classes[1], 30)}'" if len(run.classes) == 2 else "a class"
    note = truncation_note(len(run.classes), "classes", len(PALETTE))
    unit: Spec = {"domain": [0, 1], "padding": 0}
    found = f"Share of {subject} found"

    def drawn(points: Callable[[Cuts], tuple[Floats, Floats]], x: str, y: str, guide: Spec) -> Spec:
        lines = {}
        for name, cuts in by_class.items():
            across, up = (values[ends[name]] for values in points(cuts))
            # The ROC and gains curves start at the origin.
            lines[name] = (np.append(0, across), np.append(0, up)) if y == found else (across, up)
        return line_chart(lines, x_axis(x, **unit), y_axis(y, **unit), guide)

    spec = drawn(
        lambda cuts: (cuts.false_alarms / cuts.false_alarms[-1], cuts.hits / cuts.hits[-1]),
        "Share of the other rows wrongly flagged",
        found,
        diagonal_between(0, 1),
    )
    caption = "As the threshold falls. Nearer the top left is better; the dashed line is chance."
    yield Figure("ROC curve", f"{caption} {note}", spec)

    [first, *others] = by_class.values()
    spec = drawn(
        lambda cuts: (cuts.hits / cuts.hits[-1], cuts.hits / cuts.called),
        f"{found} (recall)",
        "Flags that are right (precision)",
        {} if others else rule("y", first.hits[-1] / first.called[-1]),
    )
    caption = "What it costs in precision to find more. Nearer the top right is better"
    caption += "." if others else "; the dashed line is chance."
    yield Figure("Precision and recall", f"{caption} {note}", spec)

    spec = drawn(
        lambda cuts: (cuts.called / cuts.called[-1], cuts.hits / cuts.hits[-1]),
        "Share of all rows taken, likeliest first",
        found,
        diagonal_between(0, 1),
    )
    caption = "How much is found by acting on only the likeliest rows."
    if not others and first.rows[-1] >= 10 * run.smallest_group:
        share = np.interp(0.1 * first.called[-1], np.r_[0, first.called], np.r_[0, first.hits])
        caption += f" The top tenth holds {share / first.hits[-1]:.0%} of {subject}."
    yield Figure("Gains", f"{caption} {note}", spec)
    yield _calibration(by_class, note)
    if len(run.classes) == 2:
        [counted] = (by_class if run.shows_rows else _threshold_counts(run, None)).values()
        yield _confusion_with_slider(run, counted)


def _calibration(by_class: dict[str, Cuts], note: str) -> Figure:
    lines = {}
    for name, cuts in by_class.items():
        ends = _band_ends(cuts, _BANDS, _BAND_ROWS)
        expected = np.cumsum(np.diff(cuts.called, prepend=0) * cuts.thresholds)
        given, found, sizes = (
            np.diff(v[ends], prepend=0) for v in (expected, cuts.hits, cuts.called)
        )
        lines[name] = given / sizes, found / sizes
    top = max(float(np.max(line)) for line in lines.values())
    axes = x_axis("Mean probability given", zero=True), y_axis("Share that were so", zero=True)
    caption = (
        "Test rows in bands of like probability. On the dashed line a probability can be taken at "
        f"its word; if the points stray from it, try decision.calibration=sigmoid. {note}"
    )
    return Figure("Calibration", caption, line_chart(lines, *axes, diagonal_between(0, top)))


def _confusion_with_slider(run: FolderView, cuts: Cuts) -> Figure:
    """A binary confusion matrix with a slider for the decision threshold."""
    used = next((line["threshold"] for line in run.records("decision")), 0.5)
    # A rare class is decided at low thresholds, which need finer steps.
    step = 0.01 if min(used, cuts.hits[-1] / cuts.called[-1]) >= 0.05 else 0.002
    thresholds = np.linspace(0, 1, round(1 / step) + 1)
    above = np.searchsorted(-cuts.thresholds, -thresholds)
    if not run.shows_rows:
        edges = np.append(0, _band_ends(cuts, len(thresholds), run.smallest_group) + 1)
        above = edges[np.searchsorted(edges, above, "right") - 1]
    hits, alarms = (np.append(0, totals)[above] for totals in (cuts.hits, cuts.false_alarms))
    counts = np.array([[cuts.false_alarms[-1] - alarms, alarms], [cuts.hits[-1] - hits, hits]])
    spec = _confusion_matrices(run.classes, counts.transpose(2, 0, 1), run.smallest_group)
    slider = {"input": "range", "min": 0, "max": 1, "step": step, "name": "Threshold "}
    start = round(round(used / step) * step, 3)
    spec["params"].append({"name": "threshold", "value": start, "bind": slider})
    for drawn in spec["layer"]:
        drawn["transform"].append({"filter": f"datum.matrix == round(threshold / {step})"})
    caption = (
        f"Test rows, with '{shortened(run.classes[1], 30)}' predicted above the threshold. It "
        "starts at the saved model's; move it to trade misses for false alarms. Each percentage is "
        "of its actual class."
    )
    return Figure("Confusion matrix", f"{caption} {_rounding_note(run)}", spec)


@section.aggregate("predictions")
def confusion(run: FolderView) -> Blocks:
    if (size := len(run.classes)) == 2:
        return
    cells = _class_codes(run, "actual") * size + _class_codes(run, "predicted")
    counts = np.bincount(cells, run.weights if run.shows_rows else None, size**2).reshape(size, -1)
    drawn = np.sort(np.argsort(-counts.sum(axis=1))[:_MAX_CLASSES])
    labels = [run.classes[code] for code in drawn]
    spec = _confusion_matrices(
        labels, counts[np.ix_(drawn, drawn)][None].astype(float), run.smallest_group
    )
    caption = "Test rows by their actual and predicted class. The right ones are on the diagonal."
    note = f"{truncation_note(size, 'classes', _MAX_CLASSES)} {_rounding_note(run)}"
    yield Figure("Confusion matrix", f"{caption} {note}", spec, "half" if size <= 6 else "full")


def _rounding_note(run: FolderView) -> str:
    return "" if run.shows_rows else f"Rows are counted to the nearest {run.smallest_group}."


def _confusion_matrices(labels: list[str], counts: Floats, least: int) -> Spec:
    """Draw confusion matrices on top of one another, for a filter to choose among.

    Counts under `least` are hidden. The rest are then rounded too, since a hidden count could
    otherwise be worked out from its class's total.
    """
    if least > 1:
        counts = np.where(counts < least, 0, least * np.round(counts / least))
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


@section.part("predictions")
def confident_mistakes(run: FolderView) -> Blocks:
    actual = _class_codes(run, "actual")
    columns = run.arrays("predictions", *(f"p_{label}" for label in run.classes))
    given = np.column_stack(columns)[np.arange(len(actual)), actual]
    wrong = np.flatnonzero(actual != _class_codes(run, "predicted"))
    worst = wrong[np.argsort(given[wrong], kind="stable")[:_MISTAKES]]
    records = prediction_records(run, worst, "probability of the actual class", given)
    caption = "Check these rows in the data: a confident mistake is often a wrong label."
    yield DataTable("The most confident mistakes", caption, records)
