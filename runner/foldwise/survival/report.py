"""The report of a censored duration: hazard ratios, Kaplan-Meier curves and calibration."""

from __future__ import annotations

from foldwise.parts import (
    BLUE,
    GREY,
    Answer,
    Answers,
    Blocks,
    DataTable,
    Figure,
    FolderView,
    Record,
    Section,
    Spec,
    interval_chart,
    leads_with_estimates,
    pluck,
    quoted,
    rule,
    shown,
    truncation_note,
)

_MOST_RATIOS, _MOST_NAMED = 30, 5
"""The most hazard ratios in the chart, and on the first screen."""


def is_duration(run: FolderView) -> bool:
    return run.target_kind == "duration" and run.folder.kind == "run"


section = Section("Hazard ratios", 17, is_duration)
section.allow("proportional_hazards")


@section.answers("metrics", position=39, is_aggregate=True)
def performance(run: FolderView) -> Answers:
    ours, theirs = run.scores(), run.scores("baseline")
    if {"concordance", "integrated_brier"} <= ours.keys():
        brier, usual = (shown(own["integrated_brier"]["value"], 3) for own in (ours, theirs))
        yield Answer(
            "Predictions",
            f"The model predicts the time to the event ({quoted(run.target)}) for rows that it has "
            "not seen. Of two such rows, it tells which has the event first "
            f"{ours['concordance']['value']:.1%} of the time, against 50% by guessing. Its "
            f"integrated Brier score is {brier}, against {usual} for one Kaplan-Meier curve; lower "
            "is better.",
        )


@section.answers("coefficients", position=19, is_aggregate=True)
def leading_ratio(run: FolderView) -> Answers:
    """In place of the general answer, which would speak of changes in the log hazard."""
    if not (leads_with_estimates(run) and (terms := _ratios(run))):
        return
    first, *others = terms if run.setting("features.terms") else _clearest(terms)
    held = ", with the other terms held equal" if others else ""
    text = (
        f"The hazard ratio of {_subject(run, first)} is {_figures(first, '95% interval ')}{held}."
    )
    figure = Figure("Estimate", _caption(terms), _forest(run, terms), "full")
    yield Answer("Estimate", f"{text} Above 1, the event comes sooner.", figure=figure)
    yield _listing(run, "Other terms", others)


@section.answers("coefficients", position=58, is_aggregate=True)
def clearest_ratios(run: FolderView) -> Answers:
    if not leads_with_estimates(run) and (terms := _ratios(run)):
        yield _listing(run, "What drives it?", _clearest(terms))


@section.aggregate("coefficients")
def hazard_ratios(run: FolderView) -> Blocks:
    if (terms := _ratios(run)) and not leads_with_estimates(run):
        yield Figure("Hazard ratios", _caption(terms), _forest(run, terms), "full")


@section.aggregate("proportional_hazards")
def proportional_hazards(run: FolderView) -> Blocks:
    caption = (
        "Whether each hazard ratio stays the same over time. A small p-value means that it "
        "changes, so that the ratio is an average over the follow-up."
    )
    records = run.records("proportional_hazards")
    yield DataTable("Test of proportional hazards", caption, records, layout="half")


def _ratios(run: FolderView) -> list[Record]:
    """The lines of coefficients.csv that have a finite hazard ratio."""
    lines = run.records("coefficients")
    return [line for line in lines if line["ratio"] and "finite" not in (line.get("note") or "")]


def _clearest(terms: list[Record]) -> list[Record]:
    return sorted(terms, key=lambda term: -abs(term["t"] or 0) or -abs(term["standardised"]) / 1e9)


def _listing(run: FolderView, topic: str, terms: list[Record]) -> Answer:
    items = [f"{_subject(run, term)}: {_figures(term)}" for term in terms[:_MOST_NAMED]]
    items += [f"and {len(terms) - len(items):,} more, in the report"] if terms[len(items) :] else []
    text = (
        "Hazard ratios, each with the other terms held equal. Above 1, the event comes sooner. A "
        "ratio is a cause only if nothing that is left out drives both."
    )
    return Answer(topic, text if terms else "", items)


def _subject(run: FolderView, term: Record) -> str:
    """A term's name, and what its ratio compares."""
    name, facts = term["term"], run.cleaned_columns().get(term["term"], {})
    inputs = (set(pluck(sources, "input")) for sources in run.terms.values())
    own = set(pluck(run.terms.get(name, ()), "input"))
    where = " (where its partners in an interaction are 0)" * any(
        own and own < other for other in inputs
    )
    if level := _level(run, term):
        return f"{quoted(level[0])} being {level[1]} rather than {term['reference']}{where}"
    if term.get("reference"):
        return f"{quoted(name)} against {quoted(term['reference'])}{where}"
    if not facts or (facts["distinct"], facts["min"], facts["max"]) == (2, 0, 1):
        return f"{quoted(name)}{where}"
    is_changed = run.setting("features.scale") != "none"
    is_changed |= name in run.listed_columns("features.log1p")
    return f"{quoted(name)} per {'transformed ' if is_changed else ''}unit{where}"


def _level(run: FolderView, term: Record) -> tuple[str, str] | None:
    """The column and the level, if the term compares one level with a reference."""
    sources = run.terms.get(term["term"], ())
    if term.get("reference") and len(sources) == 1 and sources[0]["level"] is not None:
        return sources[0]["input"], sources[0]["level"]
    return None


def _label(run: FolderView, term: Record) -> str:
    """A term's name on a chart."""
    level = _level(run, term)
    name: str = f"{level[0]}: {level[1]}" if level else term["term"]
    return f"{name} (vs {term['reference']})" if term.get("reference") else name


def _figures(term: Record, interval: str = "") -> str:
    ratio, low, high, p_value = map(term.get, ("ratio", "ratio_lower", "ratio_upper", "p_value"))
    # A ratio per year or per dollar lies close to 1, and needs more digits.
    digits = 3 + sum(abs(term["estimate"]) < limit for limit in (0.1, 0.01, 0.001, 0.0001))
    if p_value is None or high is None:
        return f"{shown(ratio, digits)} (not tested)"
    test = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
    return (
        f"{shown(ratio, digits)} ({interval}{shown(low, digits)} to {shown(high, digits)}, {test})"
    )


def _caption(terms: list[Record]) -> str:
    return (
        "What one unit of each number, or each level against its reference, multiplies the rate of "
        "the event by. Lines are 95% intervals, grey if they include 1. "
        f"{truncation_note(len(terms), 'terms', _MOST_RATIOS)}"
    )


def _forest(run: FolderView, terms: list[Record]) -> Spec:
    terms = terms[:_MOST_RATIOS]
    spans = [(term["ratio_lower"], term["ratio_upper"]) for term in terms]
    colours = [GREY if (term["p_value"] or 0) >= 0.05 else BLUE for term in terms]
    labels = [_label(run, term) for term in terms]
    values, title = pluck(terms, "ratio"), "Hazard ratio (log scale)"
    return interval_chart(labels, values, spans, title, rule("x", 1), colours=colours, type="log")
