"""Which stored texts a report may quote when individual rows are withheld."""

from __future__ import annotations

import re

from runner.report.source import Record, Source

WITHHELD = "Withheld, since it may quote individual rows."
IDENTIFYING_ROLES = ("id", "user", "item")

# Listing the safe kinds means that a new kind of finding is withheld until it has been checked.
_AGGREGATE_FINDINGS = frozenset(
    ["failed_jobs", "more_terms_than_rows", "no_better_than_baseline", "not_comparable", "optimistic_best", "overfit", "search_edge", "twins", "undefined_metric", "unranked"]
)
_DATE_PART = re.compile(r"\.(quarter|month|weekday|hour)=\d+$")


def shown_bins(source: Source) -> list[Record]:
    """The lines of distributions.csv that single no one out."""
    bins = source.records("distributions")
    if source.shows_rows:
        return bins
    ids = {c["column"] for c in source.records("columns") if c["role"] in IDENTIFYING_ROLES}
    return [b for b in bins if b["count"] >= source.smallest_group and b["column"] not in ids]


def shown_terms(source: Source, table: str) -> list[Record]:
    """A table of terms, less those that name a level which is not known to be common."""
    records = source.records(table)
    if source.shows_rows:
        return records
    known = {*_common_terms(source), *(column["column"] for column in source.records("columns"))}
    return [
        record | {"note": None}
        for record in records
        if "=" not in record["term"] or record["term"] in known or _DATE_PART.search(record["term"])
    ]


def shown_findings(source: Source) -> list[Record]:
    return [
        finding
        if source.shows_rows or finding["kind"] in _AGGREGATE_FINDINGS
        else finding | {"message": f"{WITHHELD} It is in findings.csv."}
        for finding in source.records("findings")
    ]


def shown_summary(source: Source) -> dict[str, str]:
    """The summary, less the lines that name a level which is not known to be common."""
    lines = {line["label"]: line["text"] or "" for line in source.records("summary")}
    if source.shows_rows:
        return lines
    starts = [f"{column['column']}=" for column in source.records("columns")]
    common = re.compile(f"(?:{'|'.join(map(re.escape, _common_terms(source)))})(?=[,;] |$)")
    return {
        label: WITHHELD if any(start in common.sub("", text) for start in starts) else text
        for label, text in lines.items()
    }


def shown_errors(source: Source, records: list[Record]) -> list[Record]:
    """Jobs or trials, without reasons for failure, which may quote a cell."""
    if source.shows_rows:
        return records
    return [record | {"error": record["error"] and WITHHELD} for record in records]


def _common_terms(source: Source) -> list[str]:
    bins = shown_bins(source)
    return [f"{b['column']}={b['level']}" for b in bins if b["level"] and b["stage"] != "before"]
