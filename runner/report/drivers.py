"""Which features a run's model uses, and which of them drive its predictions."""

from __future__ import annotations

import math

from runner.report.view import FolderView, Record, grouped
from runner.report.wording import shortened

_MOST_DRIVERS = 4
_LEAST_SHARE = 0.1
"""A feature whose effect is below this share of the strongest is not called a driver."""


def used_features(run: FolderView) -> set[str] | None:
    """The columns that the saved model reads, or None if no table tells."""
    stored = FolderView(run.folder)  # Only column names are taken from it.
    if stored.has("coefficients"):
        terms = [term for term in stored.records("coefficients") if term["estimate"]]
        return set(_by_column(run, terms, "term"))
    if stored.has("importances"):
        return set(_by_column(run, stored.records("importances"), "feature"))
    return None


def drivers(run: FolderView) -> str:
    """Sentences on the strongest features and their directions, or nothing if no table tells."""
    terms = _by_column(run, run.records("coefficients"), "term")
    if run.has("importances"):
        lines = run.records("importances")
        clear = [one for one in lines if (one["importance"] or 0) > 2 * (one["std_error"] or 0)]
        strength = {line["feature"]: line["importance"] for line in clear}
    elif terms:
        strength = {name: math.hypot(*map(_clear_effect, own)) for name, own in terms.items()}
    else:
        return ""
    least = _LEAST_SHARE * max(strength.values(), default=0)
    leading = sorted((n for n in strength if strength[n] > least), key=lambda n: -strength[n])
    if not leading:
        return "No single feature has an effect that can be told from chance."
    phrases = [_direction(run, name, terms.get(name, [])) for name in leading[:_MOST_DRIVERS]]
    return f"Strongest first: {'; '.join(phrases)}. These are patterns in the data, not causes."


def _by_column(run: FolderView, records: list[Record], key: str) -> dict[str, list[Record]]:
    """Terms by the column that they were made from: the longest name that each holds."""
    names = sorted(run.cleaned_columns().keys() - {run.target}, key=len, reverse=True)

    def column(term: str) -> str | None:
        leading = (name for name in names if term.startswith(name))
        return next(leading, None) or next((name for name in names if name in term), None)

    labelled = (r | {"column": column(r[key])} for r in records if r[key] != "intercept")
    return {name: own for name, own in grouped(labelled, "column").items() if name}


def _clear_effect(term: Record) -> float:
    """The effect of one standard deviation, or 0 if a test cannot tell it from chance."""
    return float(term["standardised"] or 0) if (term["p_value"] or 0) < 0.05 else 0


def _direction(run: FolderView, name: str, terms: list[Record]) -> str:
    label = f"“{shortened(name)}”"
    if not terms:
        correlation = run.cleaned_columns().get(name, {}).get("target_correlation") or 0
        way = "higher" if correlation > 0 else "lower"
        if abs(correlation) < 0.2:
            return f"{label} matters, with no clear direction"
        return f"it tends to be {way} with a higher {label}"
    strongest = max(terms, key=lambda term: abs(_clear_effect(term)))
    verb = "raises" if (strongest["standardised"] or 0) > 0 else "lowers"
    if strongest["term"].startswith(f"{name}="):
        return f"{label} being {shortened(strongest['term'][len(name) + 1 :])} {verb} it"
    if len(terms) == 1 and strongest["term"] == name:
        return f"a higher {label} {verb} it"
    return f"{label} matters, with no clear direction"
