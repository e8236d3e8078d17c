"""Which features a run's model uses, and which of them drive its predictions."""

from __future__ import annotations

import math
from itertools import pairwise

from foldwise.report.drawing.charts import confidence_interval
from foldwise.report.view import FolderView, Record, grouped, pluck
from foldwise.report.wording import shortened

_MAX_DRIVERS = 4
"""How many features the first screen names."""
_MIN_SHARE = 0.02
"""A feature whose effect is below this share of the strongest is not called a driver."""
_MIN_NET_CHANGE = 0.5
"""An effect curve has a direction if its net change is over this share of its total variation."""
_MIN_CORRELATION = 0.3
"""The correlation with the target above which it may stand in for an effect's direction."""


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


def drivers(run: FolderView) -> str:
    """Describe the strongest features and their directions. Empty if no stored table says."""
    terms = _coefficients_by_column(run)
    if run.has("importances"):
        lines = run.records("importances")
        strength = {line["feature"]: line["importance"] for line in lines if _is_significant(line)}
    elif terms:
        strength = {name: math.hypot(*map(_significant_effect, own)) for name, own in terms.items()}
    else:
        return ""
    least = _MIN_SHARE * max(strength.values(), default=0)
    leading = sorted((n for n in strength if strength[n] > least), key=lambda n: -strength[n])
    if not leading:
        return "No single feature has an effect that can be told from chance."
    curves = grouped(run.records("effects"), "feature")
    phrases = [
        _describe_curve(name, curves[name])
        if name in curves
        else _describe_terms(run, name, terms.get(name, []))
        for name in leading[:_MAX_DRIVERS]
    ]
    return f"Strongest first: {'; '.join(phrases)}. These are patterns in the data, not causes."


def _is_significant(importance: Record) -> bool:
    """Whether the confidence interval of an importance lies above zero."""
    return (confidence_interval(importance, "importance")[0] or 0) > 0


def _coefficients_by_column(run: FolderView) -> dict[str, list[Record]]:
    """The lines of coefficients.csv by the first column that each term was made from."""
    lines = (line for line in run.records("coefficients") if line["term"] in run.terms)
    credited = (line | {"column": run.terms[line["term"]][0]["column"]} for line in lines)
    return grouped(credited, "column")


def _significant_effect(term: Record) -> float:
    """The standardised coefficient, or 0 if it is not significant at the 5% level."""
    return float(term["standardised"] or 0) if (term["p_value"] or 0) < 0.05 else 0


def _describe_curve(name: str, points: list[Record]) -> str:
    """Describe a feature by its effect curve. With several classes, use the most affected one."""
    label = max(points, key=lambda point: abs(point["effect"]) * point["share"]).get("class")
    points = [point for point in points if point.get("class") == label]
    if all(map(_could_be_zero, points)):
        return f"{_quoted(name)} matters, but its direction is uncertain"
    if points[0]["is_level"]:
        # Weight by share: a rare level may have the largest effect, but affects few rows.
        level = max(points, key=lambda point: point["effect"] ** 2 * point["share"])
        return f"{_quoted(name)} being {shortened(level['value'])} {_moves(level['effect'], label)}"
    effects = pluck(points, "effect")
    rise, travel = effects[-1] - effects[0], sum(abs(b - a) for a, b in pairwise(effects))
    if abs(rise) > _MIN_NET_CHANGE * travel:
        return f"a higher {_quoted(name)} {_moves(rise, label)}"
    return f"{_quoted(name)} matters, with no one direction"


def _could_be_zero(point: Record) -> bool:
    return point["lower"] is not None and point["lower"] <= 0 <= point["upper"]


def _describe_terms(run: FolderView, name: str, terms: list[Record]) -> str:
    """Describe a feature by its coefficients or, if it has none, by its correlation."""
    if not terms:
        # Without coefficients, only a strong correlation with the target suggests a direction.
        correlation = run.cleaned_columns().get(name, {}).get("target_correlation") or 0
        if abs(correlation) < _MIN_CORRELATION or run.classes:
            return f"{_quoted(name)} matters"
        way = "higher" if correlation > 0 else "lower"
        return f"it tends to be {way} with a higher {_quoted(name)}"
    strongest = max(terms, key=lambda term: abs(_significant_effect(term)))
    if not _significant_effect(strongest):
        return f"{_quoted(name)} matters"
    # A slope refers to its own class, or else to the positive or the highest one.
    label = strongest.get("class") or next(reversed(run.classes), None)
    moves = _moves(strongest["standardised"] or 0, label)
    source, *other_factors = run.terms[strongest["term"]]
    if source["level"] is not None and source["input"] == name and not other_factors:
        return f"{_quoted(name)} being {shortened(source['level'])} {moves}"
    names = set(pluck(terms, "term"))
    if len(names) == 1 and source["is_increasing"]:
        return f"a higher {_quoted(name)} {moves}"
    return f"{_quoted(name)} matters, with no one direction"


def _moves(change: float, class_label: str | None) -> str:
    """Say which way the prediction moves, as the end of a sentence."""
    if class_label is None:
        return "raises it" if change > 0 else "lowers it"
    return f"makes {_quoted(class_label)} {'more' if change > 0 else 'less'} likely"


def _quoted(name: str) -> str:
    return f"“{shortened(name)}”"
