"""The report of a two-stage fit: how strong the instruments are, and what holds if they are not."""

from __future__ import annotations

from foldwise.instruments.wording import set_words
from foldwise.parts import (
    AggregateView,
    Answer,
    Answers,
    Blocks,
    DataTable,
    FolderView,
    Record,
    Section,
    pluck,
    quoted,
    shown,
)

section = Section("Instruments", 17)


@section.answers("instruments", position=19, is_aggregate=True)
def weak_estimate(run: FolderView) -> Answers:
    """In place of the general answer, whose interval does not hold with weak instruments."""
    if run.records("instruments", is_weak=True):
        slopes = {line["term"]: line["estimate"] for line in run.records("coefficients")}
        items = [
            f"{_robust_line(run, line)}, with an estimate of {shown(slopes[line['term']], 3)}"
            for line in run.records("instruments")
        ]
        text = "The instruments are weak, so the estimate may be far off."
        yield Answer("Estimate", text, items)
        yield Answer("Other terms", "")  # Their estimates depend on these.


@section.answers("instruments", position=20.5, is_aggregate=True)
def strength(run: FolderView) -> Answers:
    fit = {line["statistic"]: line["value"] for line in run.records("fit")}
    lines, sentences = run.records("instruments"), []
    if fit["first_stage_f"] is not None:
        which = "The least first-stage F" if lines[1:] else "The first stage's F"
        sentences.append(f"{which} is {shown(float(fit['first_stage_f']), 3)}.")
    if (p_value := fit.get("overidentification_p_value")) is not None:
        verdict = "disagree" if p_value < 0.05 else "show no clear disagreement"
        sentences.append(f"The instruments {verdict} ({_p_words(p_value)}).")
    sentences.append(
        "The estimate is a cause only if the instruments are related to the target in no other "
        "way, which no test can show."
    )
    robust = [] if any(pluck(lines, "is_weak")) else [_robust_line(run, line) for line in lines]
    yield Answer("Instruments", " ".join(sentences), robust)


@section.aggregate("instruments")
def tests(run: FolderView) -> Blocks:
    records = [
        {
            "term": line["term"],
            "partial R²": line["partial_r2"],
            "first-stage F": line["f_statistic"],
            "weak": line["is_weak"],
            "Anderson-Rubin 95%": _set_of(run, line["term"]),
            "its p-value": line["anderson_rubin_p_value"],
        }
        for line in run.records("instruments")
    ]
    caption = (
        "How much the instruments explain of each endogenous term, beside the controls. The "
        "Anderson-Rubin interval of the term's slope, and its test of zero, hold however little "
        "that is."
    )
    yield DataTable("Strength of the instruments", caption, records)


@section.part("first_stage")
def first_stage(run: FolderView) -> Blocks:
    records = run.records("first_stage", is_instrument=True)
    caption = "Each instrument's slope for each endogenous term. first_stage.csv adds the controls."
    yield DataTable("First stage", caption, [line | {"is_instrument": None} for line in records])


def _set_of(run: FolderView, term: str) -> str | None:
    if not (lines := run.records("anderson_rubin", term=term)):
        return None
    return set_words((line["lower"], line["upper"]) for line in lines if line["lower"] is not None)


def _robust_line(run: FolderView, line: Record) -> str:
    name, p_value = quoted(line["term"]), line["anderson_rubin_p_value"]
    if (interval := _set_of(run, line["term"])) is None or p_value is None:
        return f"{name}: there are too few rows or clusters for an Anderson-Rubin interval"
    return f"{name}: Anderson-Rubin 95% interval {interval} ({_p_words(p_value)})"


def _p_words(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def _shown_terms(view: AggregateView, records: list[Record]) -> list[Record]:
    """Keep the terms that the table of coefficients may show."""
    names = set(pluck(view.records("coefficients"), "term"))
    return [record for record in records if record["term"] in names]


section.allow("instruments", "anderson_rubin", keep=_shown_terms)
