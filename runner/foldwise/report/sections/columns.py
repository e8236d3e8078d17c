"""Each column's type, gaps and typical values, before and after cleaning."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from foldwise.core.wording import counted
from foldwise.report.blocks import Blocks, DataTable, Section
from foldwise.report.content.drivers import used_features
from foldwise.report.drawing.charts import truncation_note
from foldwise.report.privacy import AggregateView, rounded
from foldwise.report.view import SMALLEST_GROUP, FolderView, Record, grouped
from foldwise.report.wording import percent, shortened

section = Section("Data", 81)

_QUARTILES = {"q25": "25%", "q75": "75%"}
_TITLES = {"number": "Numeric columns", "date": "Date columns", "text": "Text columns"}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LEVELS = 4
"""How many of a text column's commonest levels are listed."""
_COLUMN_FACTS = (
    "stage", "column", "role", "kind", "scale", "table_columns", "rows", "gaps", "sampled_rows",
    "distinct", "target_correlation",
)  # fmt: skip
"""The columns of columns.csv that are shown unchanged when rows are withheld."""
_TAIL_SHARES = {"mean": 1, "q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.25, "q95": 0.05}
"""The share of the rows beyond each figure. It is shown only if they make a large enough group."""


def profiled_columns(view: FolderView) -> list[Record]:
    """The lines of columns.csv, each with its histogram or level counts under `bins`."""
    bins = grouped(view.records("distributions"), "column")
    return [
        facts | {"bins": [b for b in bins.get(facts["column"], ()) if b["stage"] == facts["stage"]]}
        for facts in view.records("columns")
    ]


def unused_columns(view: FolderView) -> set[str]:
    """The columns that the model is known not to use."""
    used = used_features(view)
    return set() if used is None else view.cleaned_columns().keys() - used - {view.target}


def levels_note(drawn: int, total: int) -> str:
    """How many levels a column has, and how many of them a chart shows if not all."""
    return (f"{drawn} commonest of " if drawn < total else "") + counted(total, "level")


def profile_note(view: FolderView) -> str:
    """Caption sentences on any columns or rows that the data profile leaves out."""
    cleaned = list(view.cleaned_columns().values())
    text = truncation_note(cleaned[0]["table_columns"], "columns", len(cleaned))
    if rows := max(facts["sampled_rows"] or 0 for facts in view.records("columns")):
        text += f" All but gaps and extremes describe a sample of {rows:,} rows."
    if not view.shows_rows:
        text += (
            " Means and quantiles are rounded to the second digit of the column's spread, and "
            f"extremes and groups of under {SMALLEST_GROUP} rows are withheld."
        )
    return text


@section.aggregate("columns")
def tables(view: FolderView) -> Blocks:
    columns = profiled_columns(view)
    is_cleaned = any(facts["stage"] != "both" for facts in columns)
    caption = "Each column as read."
    if is_cleaned:
        caption = f"Each column {'before and after' if view.shows_rows else 'after'} cleaning."
    for kind, title in _TITLES.items():
        records = [
            {
                "column": facts["column"],
                "role": facts["role"],
                "cleaning": facts["stage"].replace("both", "unchanged") if is_cleaned else None,
                "gaps": facts["gaps"],
                "distinct": facts["distinct"],
                **_summary_statistics(facts),
            }
            for facts in columns
            if facts["kind"] == kind
        ]
        yield DataTable(title, f"{caption} {profile_note(view)}", records, mark="role")


def _summary_statistics(facts: Record) -> Record:
    """A column's commonest levels, or its mean and five-number summary."""
    if facts["kind"] == "text":
        rows = facts["sampled_rows"] or facts["rows"]
        levels = [
            f"{shortened(level['level'] or '', 30)} ({percent(level['count'] / rows)})"
            for level in facts["bins"][:_LEVELS]
            if level["count"] > 1
        ]
        return {"commonest levels": " · ".join(levels)}
    names = "mean", "min", "q25", "median", "q75", "max"
    figures = {_QUARTILES.get(name, name): facts[name] for name in names}
    return figures if facts["kind"] == "number" else {k: _day(v) for k, v in figures.items()}


def _day(milliseconds: float | None) -> str | None:
    if milliseconds is None:
        return None
    return (_EPOCH + timedelta(milliseconds=milliseconds)).date().isoformat()


def _shown_facts(view: AggregateView, records: list[Record]) -> list[Record]:
    """Keep only the facts after cleaning: the change from before describes the dropped rows."""
    return [
        {name: facts[name] for name in _COLUMN_FACTS} | _shown_figures(view, facts)
        for facts in records
        if facts["stage"] != "before"
    ]


def _shown_figures(view: AggregateView, facts: Record) -> Record:
    """A column's mean and quantiles, rounded, without any that too few rows determine."""
    filled = facts["rows"] - facts["gaps"]
    return {
        name: rounded(facts[name], facts)
        for name, share in _TAIL_SHARES.items()
        if facts["column"] not in view.identifying_columns and filled * share >= SMALLEST_GROUP
    }


section.allow("columns", keep=_shown_facts)
