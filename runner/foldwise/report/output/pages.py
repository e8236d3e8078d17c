"""Writing report.html, a self-contained page that is drawn from the stored tables alone."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from functools import cache
from html import escape
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined, Template

from foldwise.core.wording import shown
from foldwise.report.content.leaderboard import best_run, compares_estimates
from foldwise.report.drawing.theme import THEME
from foldwise.report.glossary import checks_words
from foldwise.report.outline import Outline, outline
from foldwise.report.output.bundle import script_bundle
from foldwise.report.output.digest import findings
from foldwise.report.privacy import report_view
from foldwise.report.wording import shortened, slug
from foldwise.store.files import write_file
from foldwise.store.folder import Folder

_PAGE = Path(__file__).with_name("page")
_CODE = re.compile(r"(?<![^\s(])`((?:[^`]|`[^`]+`)+?)`(?![^\s.,;:)])")
"""Text between backticks. A cleaning rule may hold a pair of its own, around a column's name."""


def write_report(folder: Folder, rows: bool = True) -> Outline:
    """Write the folder's report.html, and return its content.

    Args:
        folder: A run, sweep, comparison or exploration.
        rows: False withholds individual rows, even if the config allows them.
    """
    view = report_view(folder, rows)
    report, best = outline(view), best_run(view) or view
    answered = {(answer.topic, answer.text) for answer in report.first_screen.answers}
    lines = [] if compares_estimates(view) else best.records("summary")
    summary = {line["label"]: line["text"] or "" for line in lines}
    page = _template().render(
        report=report,
        folder=folder,
        findings=findings(view),
        checks=checks_words(best),
        summary={key: text for key, text in summary.items() if (key, f"{text}.") not in answered},
        theme=THEME,
        style=(_PAGE / "report.css").read_text(encoding="utf-8"),
        script=(_PAGE / "report.js").read_text(encoding="utf-8"),
        bundle=script_bundle(),
    )
    # A name on the command line may hold bytes that are not text.
    write_file(folder.path / "report.html", page.encode(errors="replace"))
    return report


@cache
def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Compiling the template takes a twentieth of a small run.
    with suppress(OSError, RuntimeError):
        environment.bytecode_cache = FileSystemBytecodeCache()
    environment.filters |= {"shown": shown, "slug": slug, "shortened": shortened, "json": _json}
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["with_code"] = with_code
    return environment.get_template("report.html.jinja")


def with_code(text: str) -> str:
    """Escape a message for HTML, and set its backticked parts as code."""
    return _CODE.sub(r"<code>\1</code>", escape(text))


def _json(value: object) -> str:
    """Serialise to JSON with `<` escaped, so that it cannot close its script element."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
