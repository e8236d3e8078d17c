"""Which features a run's model uses, and which of them drive its predictions."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from foldwise.core.wording import listed
from foldwise.report.content.estimates import effect_lines, plain_slopes
from foldwise.report.drawing.charts import confidence_interval
from foldwise.report.view import FolderView, Record, grouped, pluck
from foldwise.report.wording import quoted, shortened

_MIN_SHARE = 0.02
"""A feature whose effect is below this share of the strongest is not called a driver."""
_MIN_NET_CHANGE = 0.5
"""An effect curve has a direction if its net change is over this share of its total variation."""


class Driver(NamedTuple):
    """One line of the table of drivers, from which every sentence and chart on them is made."""

    feature: str
    collinear: list[str]
    """The columns whose importance is counted together with this one's."""
    importance: Record | None
    """Its line of importances.csv, or None if the run had no test rows to shuffle."""
    curve: list[Record]
    """Its lines of effects.csv. Only the leading features have any."""
    is_clear: bool
    """Whether its importance is reliably above zero, and not negligible beside the largest."""
    has_no_clear_slope: bool = False
    """Whether the interval of its only coefficient holds 0. It may still help to predict, as a
    stand-in for another column's gaps or for a group."""
    is_likely: bool = False
    """Like `is_clear`, but two standard errors are enough. A 95% interval spans many more when
    the test has only a few periods or groups."""

    @property
    def label(self) -> str:
        """The feature's name for a chart, followed by any collinear columns."""
        others = f" + {listed(self.collinear, 2)}" if self.collinear else ""
        return f"{self.feature}{others}"

    @property
    def direction(self) -> str:
        """Say which way it moves the prediction. With several classes, use the most affected."""
        name = quoted(self.feature)
        if self.collinear:
            name += f" (with the collinear {listed(map(quoted, self.collinear), 2)})"
        elif self.has_no_clear_slope:
            return f"{name} matters for prediction, but its own effect could be chance"
        if not self.curve:
            return f"{name} matters"
        label = max(self.curve, key=lambda p: abs(p["effect"]) * p["share"]).get("class")
        points = [point for point in self.curve if point.get("class") == label]
        if not (certain := [point for point in points if not _could_be_zero(point)]):
            return f"{name} matters, but its direction is uncertain"
        if points[0]["is_level"]:
            # Weight by share: a rare level may have the largest effect, but affects few rows.
            level = max(certain, key=lambda point: point["effect"] ** 2 * point["share"])
            moves = f"{_moves(level['effect'], label)} (against the average)"
            return f"{name} being {shortened(level['value'])} {moves}{_reversal(level)}"
        effects = pluck(points, "effect")
        rise, travel = effects[-1] - effects[0], sum(abs(b - a) for a, b in pairwise(effects))
        if abs(rise) > _MIN_NET_CHANGE * travel:
            return f"a higher {name} {_moves(rise, label)}{_reversal(points[0])}"
        return f"{name} matters, with no one direction"


def drivers(run: FolderView) -> list[Driver]:
    """The saved model's features, the most important first."""
    curves = grouped(run.records("effects"), "feature")
    if not (lines := run.records("importances")):
        return [Driver(name, [], None, curve, False) for name, curve in curves.items()]
    members = grouped((line for line in lines if line.get("counted_with")), "counted_with")
    lines = [line for line in lines if not line.get("counted_with")]
    least = _MIN_SHARE * max(line["importance"] or 0 for line in lines)
    slopes, tested = plain_slopes(run), effect_lines(run, "coefficients")
    clear = {effect.term for effect in tested if not effect.could_be_zero}
    unclear = {slopes[e.term] for e in tested if e.term in slopes and e.term not in clear}
    return [
        Driver(
            line["feature"],
            pluck(members.get(line["feature"], ()), "feature"),
            line,
            curves.get(line["feature"], []),
            (confidence_interval(line, "importance")[0] or 0) > 0 and line["importance"] > least,
            line["feature"] in unclear,
            line["importance"] > max(least, 2 * (line["std_error"] or 0)),
        )
        for line in lines
    ]


def used_features(run: FolderView) -> set[str] | None:
    """The columns that the saved model uses, or None if no stored table says."""
    # Only column names are taken from the stored tables.
    stored = run if run.shows_rows else FolderView(run.folder)
    if stored.has("coefficients"):
        terms = [term["term"] for term in stored.records("coefficients") if term["estimate"]]
        columns = {source["column"] for term in terms for source in run.terms.get(term, ())}
        return columns | run.listed_columns("model.absorb", "model.group", "dataset.exposure")
    if stored.has("importances"):
        column_of = {source["input"]: source["column"] for source in run.folder.terms}
        return {
            column_of.get(name, name) for name in pluck(stored.records("importances"), "feature")
        }
    return None


def _could_be_zero(point: Record) -> bool:
    return point["lower"] is not None and point["lower"] <= 0 <= point["upper"]


def _moves(change: float, class_label: str | None) -> str:
    """Say which way the prediction moves, as the end of a sentence."""
    if class_label is None:
        return "raises it" if change > 0 else "lowers it"
    return f"makes {quoted(class_label)} {'more' if change > 0 else 'less'} likely"


def _reversal(point: Record) -> str:
    if (other := point.get("reversed_by")) is None:
        return ""
    return f" once {quoted(other)} is held equal, though in the raw data it goes the other way"
