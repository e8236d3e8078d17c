"""The regression table of a paper: a column per run, with standard errors under the estimates."""

from __future__ import annotations

from collections.abc import Iterator

from foldwise.core.wording import shown
from foldwise.metrics.base import all_metrics
from foldwise.report.blocks import Blocks, DataTable, Section
from foldwise.report.glossary import STATISTICS
from foldwise.report.privacy import AggregateView
from foldwise.report.view import FolderView, Record
from foldwise.report.wording import term_label

section = Section("Specifications", 10.5)

_MAX_TERMS = 400
"""The most terms in the table. At two rows each, they fit within `blocks.MAX_ROWS`."""
_RATIO = ("ratio", "ratio_lower", "ratio_upper")
_STARS = (0.05, 0.01, 0.001)
"""An estimate gets one star for each of these levels that its p-value is below."""
_LABELS = {
    "model": "Model", "target": "Target", "quantile": "Quantile", "rows": "n", "groups": "Groups",
    "events": "Events", "errors": "Standard errors",
} | STATISTICS  # fmt: skip


@section.aggregate("specifications")
def specifications(view: FolderView) -> Blocks:
    runs = [name for name in view.table("specifications").column_names if name.startswith("run ")]
    lines = {
        (line["term"], line["reference"], line["statistic"]): [line[run] for run in runs]
        for line in view.records("specifications")
    }
    terms = [(term, reference) for term, reference, statistic in lines if statistic == "estimate"]
    body, ratios = [], []
    for term, reference in terms[:_MAX_TERMS]:
        estimates, errors, p_values = (
            lines[term, reference, name] for name in ("estimate", "std_error", "p_value")
        )
        label = term_label(term) + ("" if reference is None else f" (vs {reference})")
        body.append([label, *map(_starred, estimates, p_values)])
        found = [lines.get((term, reference, name), [None] * len(runs)) for name in _RATIO]
        if any(found[0]) and term != "intercept":
            ratios.append([label, *map(_with_interval, *found)])
        if any(errors):
            body.append(["", *(f"({_number(error)})" if error else "" for error in errors)])
    headings = ["", *(f"({number})" for number in range(1, len(runs) + 1))]
    numbers = ["Run", *(run.removeprefix("run ") for run in runs)]
    footer = [*_footer(lines), numbers]
    caption = "A column for each run. The last row gives its number in the leaderboard."
    if len(terms) > _MAX_TERMS:
        caption += f" specifications.csv has {len(terms) - _MAX_TERMS:,} more terms."
    note = "Standard errors in parentheses. * p < 0.05, ** p < 0.01, *** p < 0.001"
    ratio_note = "Each ratio is the exponential of a coefficient. 95% intervals in parentheses."
    tables = ("Specifications", body, note), ("Specifications as ratios", ratios, ratio_note)
    for title, rows, footnote in tables:
        if rows:
            records = [dict(zip(headings, row, strict=True)) for row in [*rows, *footer]]
            yield DataTable(title, caption, records, footer_start=len(rows), note=footnote)


def _footer(lines: dict[tuple[str, str, str], list[str | None]]) -> Iterator[list[str]]:
    """The rows under the estimates: the model, the sample size and the fit statistics."""
    metrics = {metric.name: metric.label for metric in all_metrics()}
    for (name, _, statistic), cells in lines.items():
        if statistic == "absorbed":
            yield [f"{name} effects", *(cell or "no" for cell in cells)]
        elif statistic == "footer":
            yield [name, *(cell or "" for cell in cells)]
        elif statistic == "test":
            yield [f"Test {metrics.get(name, name)}", *map(_number, cells)]
        elif statistic in ("errors", "target") or (statistic == "model" and len(set(cells)) > 1):
            yield [_LABELS[statistic], *(cell or "" for cell in cells)]
        elif statistic in ("rows", "events", "groups"):
            yield [_LABELS[statistic], *(shown(int(cell)) if cell else "" for cell in cells)]
        elif statistic in _LABELS.keys() - {"model", "target"}:
            yield [_LABELS[statistic], *map(_number, cells)]


def _starred(estimate: str | None, p_value: str | None) -> str:
    return _number(estimate) + "".join(
        "*" for limit in _STARS if p_value and float(p_value) < limit
    )


def _with_interval(ratio: str | None, lower: str | None, upper: str | None) -> str:
    return _number(ratio) + (f" ({_number(lower)} to {_number(upper)})" if lower and upper else "")


def _number(text: str | None) -> str:
    return shown(float(text)) if text else ""


def _shown_lines(view: AggregateView, records: list[Record]) -> list[Record]:
    """Drop any term that one of the runs withholds, or whose reference level it withholds."""
    hidden: set[str] = set()
    classes: set[str] = set()
    for name in (name for name in records[0] if name.startswith("run ")):
        number = int(name.removeprefix("run "))
        stored, shown = (
            {(r["term"], r.get("reference")) for r in one.run(number).records("coefficients")}
            for one in (view.unfiltered, view)
        )
        hidden |= {term for term, _ in stored - shown}
        classes.update(
            r.get("class") or "" for r in view.unfiltered.run(number).records("coefficients")
        )
    # With several classes, this table puts the class in front of each term.
    hidden |= {f"{label}: {term}" for label in classes for term in hidden}
    return [record for record in records if record["term"] not in hidden]


section.allow("specifications", keep=_shown_lines)
