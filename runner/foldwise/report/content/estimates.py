"""A run's estimates: each column's average effect, or else its coefficient, with its interval."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from foldwise.core.columns import present
from foldwise.report.drawing.charts import MAX_LABELS, interval_chart, rule
from foldwise.report.drawing.theme import BLUE, GREY
from foldwise.report.drawing.vega import Spec
from foldwise.report.glossary import scale_words
from foldwise.report.view import FolderView, pluck
from foldwise.report.wording import quoted, shortened

GAP_FLAG = " (gap)"
"""The end of the name of a term that flags a column's missing values."""


class Effect(NamedTuple):
    """One line of marginal_effects.csv or coefficients.csv."""

    term: str
    inputs: tuple[str, ...]
    """The columns that the term is made from. An interaction has several."""
    level: str | None
    """The level, if the term is one level of one column."""
    reference: str | None
    class_label: str | None
    value: float
    lower: float | None
    upper: float | None
    p_value: float | None

    @property
    def feature(self) -> str:
        """The name under which it is shown, which the levels of a column share."""
        return self.term if self.level is None else self.inputs[0]

    @property
    def could_be_zero(self) -> bool:
        return self.lower is not None and self.upper is not None and self.lower <= 0 <= self.upper


def leads_with_estimates(run: FolderView) -> bool:
    """Whether the run asks for estimates: it states its terms, or holds no rows out."""
    is_stated = run.setting("features.terms") is not None or leading_columns(run)
    return bool(is_stated or not run.scores()) and run.has("coefficients")


def leading_columns(run: FolderView) -> set[str]:
    """The columns that the model's own settings ask about."""
    return present(run.manifest.get("leading_columns") or (), run.cleaned_columns())


def effect_lines(run: FolderView, table: str) -> list[Effect]:
    """The estimated lines of `marginal_effects` or `coefficients`, without the intercept."""
    references = {line["term"]: line.get("reference") for line in run.records("coefficients")}
    effects, columns = [], run.cleaned_columns()
    for line in run.records(table):
        term, value = line["term"], line["estimate" if table == "coefficients" else "effect"]
        if value is None or not (term in run.terms or term in columns):
            continue
        sources = run.terms.get(term) or [{"input": term, "level": None}]
        inputs = tuple(dict.fromkeys(pluck(sources, "input")))
        level = sources[0]["level"] if len(inputs) == 1 else None
        tests = line["lower"], line["upper"], line["p_value"]
        effects.append(
            Effect(term, inputs, level, references.get(term), line.get("class"), value, *tests)
        )
    return effects


def main_effects(run: FolderView) -> list[Effect]:
    """The average effects if the model has them, and else the coefficients of single columns."""
    if run.has("marginal_effects"):
        return effect_lines(run, "marginal_effects")
    return [effect for effect in effect_lines(run, "coefficients") if len(effect.inputs) == 1]


def tested_effects(run: FolderView) -> bool:
    """Whether any coefficient has an interval."""
    return any(effect.lower is not None for effect in effect_lines(run, "coefficients"))


def by_feature(effects: Iterable[Effect]) -> dict[str, list[Effect]]:
    groups: dict[str, list[Effect]] = {}
    for effect in effects:
        groups.setdefault(effect.feature, []).append(effect)
    return groups


def plain_slopes(run: FolderView) -> dict[str, str]:
    """The terms that are the only term of one numeric input, each with that input's name."""
    fitted = dict.fromkeys(pluck(run.records("coefficients"), "term"))
    sources = {term: run.terms[term] for term in fitted if term in run.terms}
    # The flag of a column's gaps is a term beside it, which leaves its slope as it is.
    own = {term: lines for term, lines in sources.items() if not term.endswith(GAP_FLAG)}
    uses = Counter(line["input"] for lines in own.values() for line in lines)
    return {
        term: first["input"]
        for term, (first, *others) in own.items()
        if not others and first["level"] is None and uses[first["input"]] == 1
    }


def effect_chart(effects: list[Effect], title: str) -> Spec:
    """Chart one feature's effects in their own units. Levels are in order, with the reference."""
    first, rows = effects[0], effects[:MAX_LABELS]
    if first.level is not None and first.reference is not None and first.class_label is None:
        zero = {"value": 0.0, "lower": None, "upper": None}
        rows = in_level_order([first._replace(level=first.reference, **zero), *rows])  # type: ignore[arg-type]
    names = [
        f"{row.level} (reference)"
        if row.level and row.level == row.reference
        else row.level or row.term
        for row in rows
    ]
    labels = [
        f"{r.class_label}: {n}" if r.class_label else n for r, n in zip(rows, names, strict=True)
    ]
    colours = [GREY if row.could_be_zero or not row.value else BLUE for row in rows]
    values, spans = [row.value for row in rows], [(row.lower, row.upper) for row in rows]
    return interval_chart(labels, values, spans, title, rule("x", 0), colours=colours)


def in_level_order(effects: list[Effect]) -> list[Effect]:
    """Sort levels that are numbers, such as event times. Others keep the table's order."""
    with suppress(ValueError):
        return sorted(effects, key=lambda effect: float(effect.level or ""))
    return effects


def link_of(run: FolderView) -> str:
    link: str | None = run.setting("model.link")
    return run.words["link"] if link is None or link == "auto" else link


def fitted_scale(run: FolderView) -> str:
    """Name the scale of the linear predictor, such as `log odds`."""
    link, target = link_of(run), shortened(run.target, 24)
    if own := run.words.get("scale"):
        return own
    if run.classes:
        return "log odds" if link == "logit" else f"the {link} of the probability"
    if link == "identity":
        return f"log {target}" if scale_words(run) else target
    return f"{link} {target}"


def effect_subject(run: FolderView, class_label: str | None = None) -> str:
    """Name what the `main_effects` are changes in."""
    if not run.has("marginal_effects") and link_of(run) != "identity":
        scale = fitted_scale(run).removeprefix("the ")
        of_class = f" of {quoted(class_label)}" if class_label else ""
        return f"the {scale}{of_class}"
    if len(run.classes) > 2 and class_label is None:
        return "each class's probability"
    if run.classes:
        return f"the probability of {quoted(class_label or run.classes[-1])}"
    if unit := run.setting("dataset.exposure") or run.setting("dataset.trials"):
        return f"{quoted(run.target)} per {quoted(unit)}"
    return f"the log of {quoted(run.target)}" if scale_words(run) else quoted(run.target)
