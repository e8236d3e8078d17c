"""What a report may show of the stored tables when individual rows are withheld."""

from __future__ import annotations

import json
import math
import re
from fnmatch import fnmatchcase

from runner.report.view import SMALLEST_GROUP, FolderView, Record, pluck

WITHHELD = "Withheld, since it may quote individual rows."
IDENTIFYING_ROLES = ("id", "user", "item")

# Listing the safe kinds means that a new kind of finding is withheld until it has been checked.
_AGGREGATE_FINDINGS = (
    "alpha_edge", "constant", "failed_jobs", "few_clusters", "leak",
    "many_fallbacks", "more_terms_than_rows", "mostly_gaps", "no_better_than_baseline",
    "not_comparable", "not_converged", "not_proven", "optimistic_best", "optimistic_p_values",
    "overfit", "reads_other_rows", "row_number", "search_edge", "search_precision", "size_capped",
    "target_filter", "test_rows_dropped", "twins", "uncentred_r2", "undefined_metric", "unranked",
)  # fmt: skip
# These are shown only if their `terms` field says which terms they name.
_FINDINGS_ON_TERMS = ("aliased", "collinear")
_AGGREGATE_SUMMARY = (
    "Alpha", "Best of each size", "Catalogue", "Descent", "Features", "Fit", "Forward search",
    "Gaps", "Importances", "Left out", "Ranking", "Read", "Search", "Search alpha", "Search score",
    "Selected", "Selection", "Stability", "Tested on", "Top *", "Unseen levels", "Weights",
)  # fmt: skip
_COLUMN_FIGURES = ("mean", "q05", "q25", "median", "q75", "q95")
_LEVEL_FIGURES = ("target_q25", "target_median", "target_q75")
_DATE_PART = re.compile(r"\.(quarter|month|weekday|hour)=\d+$")


def shown_columns(view: FolderView) -> list[Record]:
    """The lines of columns.csv. An extreme is one row's value, and so may an exact quantile be."""
    columns = view.records("columns")
    if view.shows_rows:
        return columns
    return [
        facts | {"min": None, "max": None} | _blurred(facts, _COLUMN_FIGURES, facts)
        for facts in columns
    ]


def shown_bins(view: FolderView) -> list[Record]:
    """The lines of distributions.csv that single no one out."""
    bins = view.common("distributions")
    if view.shows_rows:
        return bins
    ids = {c["column"] for c in view.records("columns") if c["role"] in IDENTIFYING_ROLES}
    bins = [one for one in bins if one["column"] not in ids]
    target = next((c for c in view.cleaned_columns().values() if c["role"] == "target"), None)
    return [one | _blurred(one, _LEVEL_FIGURES, target) for one in bins] if target else bins


def _blurred(record: Record, names: tuple[str, ...], column: Record) -> Record:
    """Figures on a column's scale, rounded to the third digit of its spread."""
    if column["median"] is None or column["rows"] - column["gaps"] < SMALLEST_GROUP:
        return dict.fromkeys(names)

    def rounded(value: float) -> float:
        spread = 0 if column["scale"] == "log" else column["q95"] - column["q05"]
        return round(value, 2 - math.floor(math.log10(spread or abs(value))))

    return {name: record[name] and rounded(record[name]) for name in names}


def shown_terms(view: FolderView, table: str) -> list[Record]:
    """A table of terms, less those that name a level which is not known to be common."""
    records = view.records(table)
    if view.shows_rows:
        return records
    rare = _rare(view, pluck(records, "term"))
    return [record | {"note": None} for record in records if record["term"] not in rare]


def shown_findings(view: FolderView) -> list[Record]:
    """The findings, without the sentences that may quote a row or name a rare level."""
    findings = view.records("findings")
    return [one if _may_show(view, one) else one | {"message": WITHHELD} for one in findings]


def _may_show(view: FolderView, finding: Record) -> bool:
    if view.shows_rows:
        return True
    terms = json.loads(finding.get("fields") or "{}").get("terms")
    if not isinstance(terms, list):
        return finding["kind"] in _AGGREGATE_FINDINGS
    return finding["kind"] in _AGGREGATE_FINDINGS + _FINDINGS_ON_TERMS and not _rare(view, terms)


def shown_summary(view: FolderView) -> dict[str, str]:
    """The lines of summary.csv by label."""
    return {
        line["label"]: line["text"] or ""
        for line in view.records("summary")
        if view.shows_rows or any(fnmatchcase(line["label"], one) for one in _AGGREGATE_SUMMARY)
    }


def shown_errors(view: FolderView, records: list[Record]) -> list[Record]:
    """Jobs or trials, without reasons for failure, which may quote a cell."""
    if view.shows_rows:
        return records
    return [record | {"error": record["error"] and WITHHELD} for record in records]


def _rare(view: FolderView, terms: list[str]) -> set[str]:
    """Those of the terms that name a level which is not known to be common."""
    common = (f"{b['column']}={b['level']}" for b in shown_bins(view) if b["stage"] != "before")
    unknown = set(terms).difference(common, view.cleaned_columns())
    return {term for term in unknown if "=" in term and not _DATE_PART.search(term)}
