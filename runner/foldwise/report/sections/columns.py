"""Each column's type, gaps and typical values, before and after cleaning."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from foldwise.report.blocks import Blocks, DataTable, Section
from foldwise.report.content.drivers import used_features
from foldwise.report.drawing.charts import cut_note
from foldwise.report.view import FolderView, Record, grouped
from foldwise.report.wording import percent, shortened

section = Section("Data", 81)

_QUARTILES = {"q25": "25%", "q75": "75%"}
_TITLES = {"number": "Numeric columns", "date": "Date columns", "text": "Text columns"}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LEVELS = 4


def profiled_columns(view: FolderView) -> list[Record]:
    """The facts on each column at each stage, with its `bins`."""
    bins = grouped(view.records("distributions"), "column")
    return [
        facts | {"bins": [b for b in bins.get(facts["column"], ()) if b["stage"] == facts["stage"]]}
        for facts in view.records("columns")
    ]


def unused_columns(view: FolderView) -> set[str]:
    """The columns that are known to play no part in the model."""
    used = used_features(view)
    return set() if used is None else view.cleaned_columns().keys() - used - {view.target}


def profile_note(view: FolderView) -> str:
    """Sentences on what the profile leaves out."""
    cleaned = list(view.cleaned_columns().values())
    text = cut_note(cleaned[0]["table_columns"], "columns", len(cleaned))
    if rows := max(facts["sampled_rows"] or 0 for facts in view.records("columns")):
        text += f" All but gaps and extremes describe a sample of {rows:,} rows."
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
                **_typical(facts),
            }
            for facts in columns
            if facts["kind"] == kind
        ]
        yield DataTable(title, f"{caption} {profile_note(view)}", records, mark="role")


def _typical(facts: Record) -> Record:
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
