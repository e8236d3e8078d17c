"""Whether a classifier's probabilities come true: the calibration curve, slope and intercept."""

from __future__ import annotations

from dataclasses import replace

from foldwise.core.arrays import Floats, Integers, weights_of
from foldwise.core.lazy import np
from foldwise.core.wording import shown
from foldwise.metrics.base import Predictions
from foldwise.metrics.calibration import CalibrationIntercept, CalibrationSlope
from foldwise.metrics.curves import Cuts
from foldwise.metrics.intervals import Share, estimate
from foldwise.metrics.sampling import Sampling
from foldwise.report.blocks import Blocks, DataTable, Figure, Section
from foldwise.report.content.thresholds import band_ends, threshold_counts
from foldwise.report.drawing.charts import diagonal_between, line_chart, truncation_note
from foldwise.report.drawing.theme import PALETTE
from foldwise.report.drawing.vega import layer, quantitative, series_colour, x_axis, y_axis
from foldwise.report.view import FolderView, Record, chart_columns, pluck
from foldwise.report.wording import shortened

section = Section("Fit", 42.1, lambda run: bool(run.classes))

_BANDS, _BAND_ROWS = 10, 20
"""The most bands of a calibration curve, and the fewest rows in each."""
_STATISTICS = {"slope": (CalibrationSlope(), 1), "intercept": (CalibrationIntercept(), 0)}
"""Each statistic, with its ideal value."""
_READINGS = {"slope": ("too extreme", "too timid"), "intercept": ("too high", "too low")}
"""What the probabilities are if a statistic is below its ideal, and if it is above."""


@section.aggregate("predictions")
def calibration(run: FolderView) -> Blocks:
    if not (by_class := threshold_counts(run, run.weights)):
        return
    has_clusters = "cluster" in run.table("predictions").column_names
    [units] = run.arrays("predictions", "cluster" if has_clusters else "row")
    bands = {name: _bands(cuts, units) for name, cuts in by_class.items()}
    lines = {name: (pluck(own, "x"), pluck(own, "y")) for name, own in bands.items()}
    points = [band | {"series": name} for name, own in bands.items() for band in own]
    x = x_axis("Mean predicted probability", zero=True)
    spans = layer(
        {"type": "area", "opacity": 0.16, "tooltip": None},
        chart_columns(points, "series", "x", "low", "high"),
        x=x,
        y=quantitative("low"),
        y2={"field": "high"},
        color=series_colour(list(lines)),
    )
    guide = diagonal_between(0, max(pluck(points, "x") + pluck(points, "y")))
    spec = line_chart(lines, x, y_axis("Observed share", zero=True), spans, guide)
    records = [one for name, cuts in by_class.items() for one in _statistics(name, cuts, units)]
    note = truncation_note(len(run.classes), "classes", len(PALETTE))
    caption = (
        "Test rows in bands of similar probability, with 95% intervals shaded. On the dashed line, "
        "a class is as common as the model says."
    )
    if len(by_class) == 1:
        caption += "".join(map(_sentence, records))
    yield Figure("Calibration", f"{caption} {note}", spec)
    caption = (
        "From a logistic regression of the outcome on the predicted log odds. The intercept is "
        "fitted with the slope held at 1. If an interval misses its ideal, try "
        f"decision.calibration=sigmoid. {note}"
    )
    yield DataTable("Calibration slope and intercept", caption, records)


def _sampling(units: Integers, weights: Floats | None) -> Sampling:
    """Calibration is a property of the fitted models, so only the test rows count as a sample."""
    return replace(Sampling.of(units, None, 1, weights), overlap=0)


def _bands(cuts: Cuts, units: Integers) -> list[Record]:
    """Each band's mean probability `x`, and its observed share `y` from `low` to `high`."""
    floors = cuts.thresholds[band_ends(cuts, _BANDS, _BAND_ROWS)]
    numbers, bands = np.searchsorted(-floors, -cuts.probabilities), []
    for number in range(len(floors)):
        at = np.flatnonzero(numbers == number)
        weights = weights_of(cuts.weights, at)
        outcomes = Predictions(cuts.is_positive[at].astype(float), {}, weights=weights)
        share, low, high = estimate(Share(), outcomes, _sampling(units[at], weights))
        given = float(np.average(cuts.probabilities[at], weights=weights))
        bands.append({"x": given, "y": share, "low": low, "high": high})
    return bands


def _statistics(label: str, cuts: Cuts, units: Integers) -> list[Record]:
    outcomes, weights = cuts.is_positive.astype(float), cuts.weights
    tested = Predictions(outcomes, {"predicted": cuts.probabilities}, weights=weights)
    sampling, records = _sampling(units, weights), []
    for name, (metric, ideal) in _STATISTICS.items():
        value, low, high = estimate(metric, tested, sampling)
        reading = "consistent with the ideal" if low <= ideal <= high else "undefined"
        if high < ideal or ideal < low:
            reading = f"the probabilities are {_READINGS[name][ideal < low]}"
        figures = {"value": value, "95% from": low, "95% to": high}
        records.append(
            {"class": shortened(label), "statistic": name}
            | {key: None if np.isnan(figure) else figure for key, figure in figures.items()}
            | {"ideal": ideal, "reading": reading}
        )
    return records


def _sentence(record: Record) -> str:
    if record["95% from"] is None:
        return ""
    value, low, high = (shown(round(record[key], 2)) for key in ("value", "95% from", "95% to"))
    return f" The {record['statistic']} is {value} ({low} to {high}; ideally {record['ideal']})."
