"""Displaying a folder's summary and its report in a notebook."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from pathlib import Path

from foldwise.core.wording import shown
from foldwise.report.output.digest import finding_line, findings, results
from foldwise.report.view import FolderView

_OWN_LINKS = '<base href="about:srcdoc">'
"""Without this, a link to a section of an embedded page would load the notebook in the frame."""


def summary_html(view: FolderView) -> str:
    """HTML with the question, the scores or the best runs, the findings and the folder's path."""
    parts = [_elements("h4", filter(None, [view.config.get("question")]))]
    if table := results(view):
        rows = [_elements("th", table.header), *(_elements("td", row) for row in table.rows)]
        cells = "".join(f"<tr>{row}</tr>" for row in rows)
        parts += [
            _elements("b", [table.title]),
            f"<table>{cells}</table>",
            _elements("p", table.remarks),
        ]
    if messages := list(map(finding_line, findings(view))):
        parts.append(f"<b>Findings</b><ul>{_elements('li', messages)}</ul>")
    folder = view.folder
    where = f"A {folder.status} {folder.kind} in {folder.path}. Call .show() for its report."
    parts.append(_elements("p", [where, f"Tables: {', '.join(folder.table_names)}."]))
    # The classes keep MathJax from reading two prices as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


@dataclass(frozen=True)
class InlineReport:
    """A report that a notebook shows in the output of a cell."""

    path: Path
    height: int

    def _repr_html_(self) -> str:
        # The page is embedded, since a notebook's server may not serve the folder. The sandbox
        # keeps its scripts away from the notebook.
        page = escape(_OWN_LINKS + self.path.read_text(encoding="utf-8"))
        style = f"width: 100%; height: {self.height:d}px; border: 0"
        sandbox = "allow-scripts allow-downloads"
        return f'<iframe sandbox="{sandbox}" style="{style}" srcdoc="{page}"></iframe>'


def _elements(tag: str, values: Iterable[object]) -> str:
    """Wrap each value, escaped, in an HTML element."""
    return "".join(f"<{tag}>{escape(shown(value, digits=5))}</{tag}>" for value in values)
