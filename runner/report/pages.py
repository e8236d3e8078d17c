"""report.html."""

from __future__ import annotations

from html import escape

from runner.store.files import write_file
from runner.store.folder import Folder


def write_report(folder: Folder) -> None:
    names = [name for name in ("findings", "metrics", "leaderboard") if name in folder.table_names]
    tables = "".join(folder.table(name).to_html(index=False) for name in names)
    title = escape(folder.config.get("question") or folder.manifest["name"])
    page = f'<!doctype html><meta charset="utf-8"><title>{title}</title><h1>{title}</h1>{tables}'
    write_file(folder.path / "report.html", page)
