"""What a report may show of the stored tables when individual rows are withheld."""

from __future__ import annotations

import math
import re

from runner.report.source import SMALLEST_GROUP, Record, Source, pluck

WITHHELD = "Withheld, since it may quote individual rows."
IDENTIFYING_ROLES = ("id", "user", "item")

# Listing the safe kinds means that a new kind of finding is withheld until it has been checked.
_AGGREGATE_FINDINGS = (
    "aliased", "alpha_edge", "collinear", "constant", "failed_jobs", "few_clusters", "leak",
    "many_fallbacks", "more_terms_than_rows", "mostly_gaps", "no_better_than_baseline",
    "not_comparable", "not_converged", "not_proven", "optimistic_best", "optimistic_p_values",
    "overfit", "reads_other_rows", "row_number", "search_edge", "search_precision", "size_capped",
    "target_filter", "test_rows_dropped", "twins", "uncentred_r2", "undefined_metric", "unranked",
)  # fmt: skip
_COLUMN_FIGURES = ("mean", "q05", "q25", "median", "q75", "q95")
_LEVEL_FIGURES = ("target_q25", "target_median", "target_q75")
_DATE_PART = re.compile(r"\.(quarter|month|weekday|hour)=\d+$")


def shown_columns(source: Source) -> list[Record]:
    """The lines of columns.csv. An extreme is one row's value, and so may an exact quantile be."""
    columns = source.records("columns")
    if source.shows_rows:
        return columns
    return [
        facts | {"min": None, "max": None} | _blurred(facts, _COLUMN_FIGURES, facts)
        for facts in columns
    ]


def shown_bins(source: Source) -> list[Record]:
    """The lines of distributions.csv that single no one out."""
    bins = source.common("distributions")
    if source.shows_rows:
        return bins
    ids = {c["column"] for c in source.records("columns") if c["role"] in IDENTIFYING_ROLES}
    bins = [one for one in bins if one["column"] not in ids]
    target = next((c for c in source.cleaned_columns().values() if c["role"] == "target"), None)
    return [one | _blurred(one, _LEVEL_FIGURES, target) for one in bins] if target else bins


def _blurred(record: Record, names: tuple[str, ...], column: Record) -> Record:
    """Figures on a column's scale, rounded to the third digit of its spread."""
    if column["median"] is None or column["rows"] - column["gaps"] < SMALLEST_GROUP:
        return dict.fromkeys(names)

    def rounded(value: float) -> float:
        spread = 0 if column["scale"] == "log" else column["q95"] - column["q05"]
        return round(value, 2 - math.floor(math.log10(spread or abs(value))))

    return {name: record[name] and rounded(record[name]) for name in names}


def shown_terms(source: Source, table: str) -> list[Record]:
    """A table of terms, less those that name a level which is not known to be common."""
    records = source.records(table)
    if source.shows_rows:
        return records
    known = {*_common_terms(source), *source.cleaned_columns()}
    return [
        record | {"note": None}
        for record in records
        if "=" not in record["term"] or record["term"] in known or _DATE_PART.search(record["term"])
    ]


def shown_findings(source: Source) -> list[Record]:
    findings = source.records("findings")
    if source.shows_rows:
        return findings
    texts = _without_rare_levels(source, pluck(findings, "message"))
    return [
        finding | {"message": text if finding["kind"] in _AGGREGATE_FINDINGS else WITHHELD}
        for finding, text in zip(findings, texts, strict=True)
    ]


def shown_summary(source: Source) -> dict[str, str]:
    lines = source.records("summary")
    texts = [line["text"] or "" for line in lines]
    texts = texts if source.shows_rows else _without_rare_levels(source, texts)
    return dict(zip(pluck(lines, "label"), texts, strict=True))


def shown_errors(source: Source, records: list[Record]) -> list[Record]:
    """Jobs or trials, without reasons for failure, which may quote a cell."""
    if source.shows_rows:
        return records
    return [record | {"error": record["error"] and WITHHELD} for record in records]


def _without_rare_levels(source: Source, texts: list[str]) -> list[str]:
    """Withhold each text with a `column=level` in it whose level is not known to be common."""
    starts = [f"{name}=" for name in source.cleaned_columns()]
    terms = "|".join(map(re.escape, _common_terms(source)))
    common = re.compile(rf"(?:{terms})(?=[,;] |\)\. | \(VIF |$)")
    rests = (common.sub("", text) for text in texts)
    return [
        WITHHELD if any(start in rest for start in starts) else text
        for text, rest in zip(texts, rests, strict=True)
    ]


def _common_terms(source: Source) -> list[str]:
    bins = shown_bins(source)
    return [f"{b['column']}={b['level']}" for b in bins if b["level"] and b["stage"] != "before"]
