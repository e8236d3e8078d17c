"""What a report may show of the stored tables when individual rows are withheld."""

from __future__ import annotations

import math
import re

from runner.report.source import Record, Source, pluck

WITHHELD = "Withheld, since it may quote individual rows."
IDENTIFYING_ROLES = ("id", "user", "item")

# Listing the safe kinds means that a new kind of finding is withheld until it has been checked.
_AGGREGATE_FINDINGS = (
    "aliased", "alpha_edge", "collinear", "constant", "failed_jobs", "few_clusters", "leak",
    "more_terms_than_rows", "no_better_than_baseline", "not_comparable", "not_converged",
    "optimistic_best", "optimistic_p_values", "overfit", "reads_other_rows", "row_number",
    "search_edge", "target_filter", "twins", "uncentred_r2", "undefined_metric", "unranked",
)  # fmt: skip
_DATE_PART = re.compile(r"\.(quarter|month|weekday|hour)=\d+$")


def shown_columns(source: Source) -> list[Record]:
    """The lines of columns.csv. An extreme is one row's value, and so may an exact quantile be."""
    columns = source.records("columns")
    for facts in [] if source.shows_rows else columns:
        figures = ("mean", "q05", "q25", "median", "q75", "q95")
        if facts["median"] is None or facts["rows"] - facts["gaps"] < source.smallest_group:
            facts |= dict.fromkeys(figures)
        else:
            spread = facts["q95"] - facts["q05"] or abs(facts["median"]) or 1
            places = 2 - math.floor(math.log10(spread))
            facts |= {name: round(facts[name], places) for name in figures}
        facts |= {"min": None, "max": None}
    return columns


def shown_bins(source: Source) -> list[Record]:
    """The lines of distributions.csv that single no one out."""
    bins = source.common("distributions")
    if source.shows_rows:
        return bins
    ids = {c["column"] for c in source.records("columns") if c["role"] in IDENTIFYING_ROLES}
    return [one for one in bins if one["column"] not in ids]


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
