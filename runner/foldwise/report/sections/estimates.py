"""The first screen's answer for a run that asks for estimates, or a sweep of specifications."""

from __future__ import annotations

from operator import add

from foldwise.core.wording import counted, listed, shown
from foldwise.report.blocks import Answer, Answers, Figure, Section
from foldwise.report.content.estimates import (
    GAP_FLAG,
    Effect,
    by_feature,
    effect_chart,
    effect_lines,
    effect_subject,
    fitted_scale,
    in_level_order,
    leading_columns,
    leads_with_estimates,
    link_of,
    main_effects,
    tested_effects,
)
from foldwise.report.content.leaderboard import Leaderboard
from foldwise.report.drawing.charts import interval_chart, rule, truncation_note
from foldwise.report.view import FolderView
from foldwise.report.wording import MAX_LABEL_LENGTH, quoted, shortened, term_label

section = Section("Estimates", 10)

_MAX_LEVELS, _MAX_OTHERS, _MAX_RUNS = 12, 4, 8
"""The most lines for the leading column's levels, for the other terms, and for a sweep's runs."""


@section.answers("coefficients", position=20, is_aggregate=True)
def estimates(run: FolderView) -> Answers:
    if not (leads_with_estimates(run) and (tested_effects(run) or run.setting("features.terms"))):
        return
    if not (features := _features(run)):
        return
    first, *others = features
    # An interaction says how the leading effect varies, so it belongs beside it.
    beside = [own for own in others if set(first[0].inputs) < set(own[0].inputs)]
    others = [own for own in others if own not in beside]
    items = [_line(run, own) for own in beside]
    if first[1:]:
        text = f"{_levels_heading(run, first)}, with 95% intervals:"
        prefix = "" if first[0].level is None else f"{first[0].feature} = "
        levels = [f"{prefix}{_label(e)}: {_figures(e)}" for e in in_level_order(first)]
        items = _at_most(levels, _MAX_LEVELS) + items
    else:
        held = ", with the other terms held equal" if others else ""
        text = f"{_statement(run, first[0], '95% interval ')}{held}."
    caption = (
        f"The estimate for {quoted(first[0].feature)}. Lines are 95% intervals, grey if they "
        f"include zero. {truncation_note(len(first), 'levels')}"
    )
    spec = effect_chart(first, f"Change in {_subject(run, first[0], False)}")
    figure = Figure("Estimate", caption, spec, "full")
    yield Answer("Estimate", _sentence(text), _at_most(items, _MAX_LEVELS + 3), figure=figure)
    if others:
        lines = _at_most([_line(run, own) for own in others], _MAX_OTHERS)
        text = "An estimate is a cause only if nothing that is left out drives both columns."
        yield Answer("Other terms", f"With 95% intervals. {text}", lines)


@section.answers("coefficients", position=21, is_aggregate=True)
def not_estimated(run: FolderView) -> Answers:
    names = [line["term"] for line in run.records("coefficients") if line["estimate"] is None]
    if names and leads_with_estimates(run):
        terms = listed(map(quoted, dict.fromkeys(names)), 4)
        yield Answer(
            "Not estimated", f"The data cannot tell these apart from other terms: {terms}."
        )


@section.answers("leaderboard", "specifications", position=5, is_aggregate=True)
def specifications(view: FolderView) -> Answers:
    """Follow the leading estimate through runs that all ask for it."""
    board = Leaderboard(view)
    rows = sorted(board.complete, key=lambda row: row["run"])[:_MAX_RUNS]
    runs = list(map(board.run, rows))
    if not all(leads_with_estimates(r) and (tested_effects(r) or leading_columns(r)) for r in runs):
        return
    if not (effects := _shared_effects(runs)):
        return
    first = effects[0][0]
    if len({_subject(run, own[0]) for run, own in zip(runs, effects, strict=True)}) > 1:
        return
    name = quoted(first.feature if effects[0][1:] else term_label(first.term))
    subject = _subject(runs[0], first)
    what, axis, null = f"effect of {name} on {subject}", f"Change in {subject}", 0
    # A model with a word for its ratios, such as Cox's, is read by them.
    ratios = [[_ratio(run, e) for e in own] for run, own in zip(runs, effects, strict=True)]
    if (ratio := runs[0].words.get("ratio")) and all(map(all, ratios)):
        effects = [list(filter(None, own)) for own in ratios]
        what, axis, null = f"{ratio} ratio of {name}", _sentence(f"{ratio} ratio"), 1
    every = [effect for own in effects for effect in own]
    values, spans = [e.value for e in every], [(e.lower, e.upper) for e in every]
    some = "the first " if len(rows) < len(board.complete) else ""
    text = f"Over {some}{counted(len(rows), 'specification')}, the {what}"
    if effects[0][1:]:
        levels = [f"{effect.level}: " for effect in effects[0]]
        text += f", against {first.reference}," * bool(first.reference) + " is as follows."
        text += " The brackets hold 95% intervals."
    else:
        levels = [""]
        clear = sum(not a <= null <= b for a, b in spans if a is not None and b is not None)
        text += (
            f" runs from {shown(min(values), 3)} to {shown(max(values), 3)}{_unit(runs[0], first)}"
            f". Its 95% interval excludes {null or 'zero'} in {clear or 'none'} of them."
        )
    items = [
        f"{board.description(row)}: " + "; ".join(map(add, levels, map(_figures, own)))
        for row, own in zip(rows, effects, strict=True)
    ]
    sizes = [step["rows_after"] for run in runs for step in run.records("cleaning")[-1:]]
    if len(set(sizes)) > 1:
        items = [f"{item}, on {size:,} rows" for item, size in zip(items, sizes, strict=True)]
    labels = [
        shortened(level + board.label(row), MAX_LABEL_LENGTH) for row in rows for level in levels
    ]
    spec = interval_chart(labels, values, spans, axis, rule("x", null))
    caption = f"The estimate for {name} in each run, with its 95% interval."
    yield Answer("Estimate", text, items, figure=Figure("Estimate", caption, spec, "full"))
    yield Answer("Other terms", "")  # They differ between the runs, so leave them to the table.


def _shared_effects(runs: list[FolderView]) -> list[list[Effect]]:
    """Each run's estimates for the first feature that all the runs have.

    There are none unless it has one term or a few levels, since no other may stand in for it.
    """
    found = [{(e.term, e.reference): e for own in _features(run) for e in own} for run in runs]
    for own in _features(runs[0]):
        keys = [(e.term, e.reference) for e in (in_level_order(own) if own[1:] else own)]
        if all(key in theirs for key in keys for theirs in found):
            are_levels = len({effect.level for effect in own}) == len(own) <= _MAX_OTHERS
            return [[theirs[key] for key in keys] for theirs in found] if are_levels else []
    return []


def _ratio(run: FolderView, effect: Effect) -> Effect | None:
    """A coefficient and its interval as ratios, if the run stored them."""
    for line in run.records("coefficients", term=effect.term):
        if line.get("ratio"):
            ends = {"lower": line["ratio_lower"], "upper": line["ratio_upper"]}
            return effect._replace(value=line["ratio"], **ends)
    return None


def _features(run: FolderView) -> list[list[Effect]]:
    """The effects by feature: as the model or features.terms asks, or else the clearest first."""
    products: dict[tuple[str, ...], list[Effect]] = {}
    for effect in effect_lines(run, "coefficients"):
        if effect.inputs[1:]:
            products.setdefault(effect.inputs, []).append(effect)
    features = [*by_feature(main_effects(run)).values(), *products.values()]
    if named := leading_columns(run):
        return sorted(features, key=lambda own: not named.issuperset(own[0].inputs))
    if (stated := run.setting("features.terms")) is None:
        return sorted(features, key=lambda own: -max(map(_clarity, own)))
    # The table of coefficients puts products last, but one that is stated first is the question.
    leading = {part.strip() for part in str(next(iter(stated), "")).split(":")}
    return sorted(features, key=lambda own: set(own[0].inputs) != leading)


def _clarity(effect: Effect) -> float:
    """The estimate's size against the width of its interval."""
    if effect.lower is None or effect.upper is None or effect.lower == effect.upper:
        return 0
    return abs(effect.value) / (effect.upper - effect.lower)


def _line(run: FolderView, effects: list[Effect]) -> str:
    """One line for a feature, however many levels or classes it has."""
    if not effects[1:]:
        return _statement(run, effects[0])
    ends = [pick(effects, key=lambda effect: effect.value) for pick in (min, max)]
    low, high = (f"{shown(effect.value, 3)} ({_label(effect)})" for effect in ends)
    return f"{_levels_heading(run, effects)}: from {low} to {high}"


def _levels_heading(run: FolderView, effects: list[Effect]) -> str:
    first = effects[0]
    name = quoted(":".join(first.inputs))
    against = f", against {first.reference}" if first.reference else _unit(run, first)
    return f"the effect of {name} on {_subject(run, first, False)}{against}"


def _statement(run: FolderView, effect: Effect, interval: str = "") -> str:
    """State one effect with its figures. `interval` names the interval, the first time."""
    name, subject, unit = quoted(effect.feature), _subject(run, effect), _unit(run, effect)
    if effect.inputs[1:]:
        verb = "could be zero:" if effect.could_be_zero else "is"
        scale = "" if link_of(run) == "identity" else f", on the scale of {fitted_scale(run)},"
        return f"the interaction {name}{scale} {verb} {_figures(effect, interval)}"
    if effect.level is not None:
        against = f" rather than {effect.reference}" if effect.reference else ""
        name = f"{name} being {effect.level}{against}"
    if effect.could_be_zero or not effect.value:
        return f"{name} has no clear effect on {subject}: {_figures(effect, interval, unit)}"
    verb = "raises" if effect.value > 0 else "lowers"
    size = f"{shown(abs(effect.value), 3)}{unit}{_average(run, effect)}"
    return f"{name} {verb} {subject} by {size}{_tests(effect, interval, effect.value < 0)}"


def _subject(run: FolderView, effect: Effect, names_class: bool = True) -> str:
    if effect.inputs[1:] and link_of(run) != "identity":
        return fitted_scale(run)
    return effect_subject(run, effect.class_label if names_class else None)


def _unit(run: FolderView, effect: Effect) -> str:
    """Say what a number's effect is per. A level or a column of 0 and 1 needs nothing."""
    if effect.level is not None or effect.inputs[1:]:
        return ""
    if _terms_of(run, effect) == 1 and run.setting("features.scale") not in (None, "none"):
        return " per scaled unit"
    if _terms_of(run, effect) == 1 and effect.term in run.listed_columns("features.log1p"):
        return " per unit of its log1p"
    facts = run.cleaned_columns().get(effect.term, {})
    is_flag = facts.get("distinct") == 2 and (facts.get("min"), facts.get("max")) == (0, 1)
    return "" if is_flag else " per unit"


def _average(run: FolderView, effect: Effect) -> str:
    """Qualify an effect that differs from row to row."""
    is_compound = any(
        e.inputs[1:] and effect.inputs[0] in e.inputs for e in effect_lines(run, "coefficients")
    )
    if not run.has("marginal_effects"):
        return " where its partners in an interaction are 0" if is_compound else ""
    is_curved = effect.level is None and _terms_of(run, effect) > 1
    return " on average" if is_compound or is_curved or link_of(run) != "identity" else ""


def _terms_of(run: FolderView, effect: Effect) -> int:
    """How many terms the effect's column is in, apart from the flag of its gaps."""
    terms = {e.term for e in effect_lines(run, "coefficients") if effect.inputs[0] in e.inputs}
    return len(terms - {effect.inputs[0] + GAP_FLAG})


def _label(effect: Effect) -> str:
    name = effect.term if effect.inputs[1:] or not effect.class_label else None
    return listed(filter(None, [effect.level or name, effect.class_label]))


def _figures(effect: Effect, interval: str = "", unit: str = "") -> str:
    return f"{shown(effect.value, 3)}{unit}{_tests(effect, interval)}"


def _tests(effect: Effect, interval: str, is_negated: bool = False) -> str:
    """The interval and the p-value in brackets. After `lowers by`, the ends change their sign."""
    if effect.lower is None or effect.upper is None or effect.p_value is None:
        return " (not tested)"
    low, high = (-effect.upper, -effect.lower) if is_negated else (effect.lower, effect.upper)
    p_value = "p < 0.001" if effect.p_value < 0.001 else f"p = {effect.p_value:.2g}"
    return f" ({interval}{shown(low, 3)} to {shown(high, 3)}, {p_value})"


def _at_most(lines: list[str], most: int) -> list[str]:
    rest = (
        [f"and {len(lines) - most:,} more, in the report's tables"]
        if lines[most + 1 :]
        else lines[most:]
    )
    return lines[:most] + rest


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]
