"""ROC, precision-recall and gains curves."""

from __future__ import annotations

from collections.abc import Callable

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.metrics.curves import Cuts
from foldwise.report.blocks import Blocks, Figure, Section
from foldwise.report.content.thresholds import band_ends, threshold_counts
from foldwise.report.drawing.charts import diagonal_between, line_chart, rule, truncation_note
from foldwise.report.drawing.theme import PALETTE
from foldwise.report.drawing.vega import Spec, x_axis, y_axis
from foldwise.report.view import FolderView
from foldwise.report.wording import shortened

section = Section("Fit", 42, lambda run: bool(run.classes))

_POINTS = 200
"""The most points on a curve."""


@section.aggregate("predictions")
def curves(run: FolderView) -> Blocks:
    if not (by_class := threshold_counts(run, run.weights)):
        return
    ends = {name: band_ends(own, _POINTS, run.smallest_group) for name, own in by_class.items()}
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
