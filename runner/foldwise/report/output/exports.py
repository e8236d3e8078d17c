"""A report's charts as image files, and its tables as Markdown or LaTeX."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from foldwise.core.errors import InputError
from foldwise.core.parallel import with_progress
from foldwise.core.wording import shown, suggestion
from foldwise.report.blocks import DataTable, Figure
from foldwise.report.drawing.theme import THEME
from foldwise.report.drawing.vega import Spec, literal
from foldwise.report.outline import Outline
from foldwise.report.output.pages import write_report
from foldwise.report.wording import slug
from foldwise.store.files import write_file
from foldwise.store.folder import Folder

_IMAGES, _LANGUAGES = ("svg", "png", "pdf"), ("markdown", "latex")
_PNG_SCALE = 3
"""Pixels in a PNG file for each pixel on the page, so that it is sharp in print."""
_SVG_PADDING = {"left": 24, "right": 8, "top": 4, "bottom": 4}
"""An SVG is laid out for Arial. A viewer that substitutes a wider font needs room for labels."""
_MARKDOWN = {mark: f"\\{mark}" for mark in "\\`*_[]<>|~&$"}
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    # After a row's \\, a bracket or star would be read as its argument.
    **{mark: f"{{{mark}}}" for mark in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "²": r"\textsuperscript{2}",
}


def redraw(
    folder: Folder, figures: str | None, tables: str | None, rows: bool, only: Sequence[str] = ()
) -> Path:
    """Rebuild a finished folder's report, optionally with exports. Returns the page's path.

    Args:
        folder: A run, sweep, comparison or exploration.
        figures: `svg`, `png` or `pdf`, to write each chart to `figures/`.
        tables: `markdown` or `latex`, to write each table to `tables/`.
        rows: False withholds individual rows, even if the config allows them.
        only: Export only the figures and tables whose names contain one of these words.
    """
    for name, value, known in ("figures", figures, _IMAGES), ("tables", tables, _LANGUAGES):
        if value is not None and value not in known:
            raise InputError(f"{name}={value} is not a format. Choose from: {', '.join(known)}.")
    folder.require("run", "sweep", "comparison", "exploration", "monitoring")
    folder.verify()
    report = write_report(folder, rows)
    specs = dict(_named_specs(report)) if figures else {}
    named = {slug(b.title): b for b in report.blocks if tables and isinstance(b, DataTable)}
    names = [*specs, *named]
    wanted = {name for name in names if not only or any(slug(word) in name for word in only)}
    if only and not wanted:
        advice = suggestion(only[0], names) if names else "Add --figures or --tables."
        raise InputError(f"--only matches nothing. {advice}")
    if figures:
        drawn = with_progress(wanted & specs.keys(), "figure", len(wanted & specs.keys()))
        _write(folder, "figures", ((f"{n}.{figures}", _image(specs[n], figures)) for n in drawn))
    if tables:
        suffix, text = {"markdown": ("md", to_markdown), "latex": ("tex", to_latex)}[tables]
        _write(folder, "tables", ((f"{n}.{suffix}", text(named[n])) for n in wanted & named.keys()))
    return folder.path / "report.html"


def _write(folder: Folder, subfolder: str, files: Iterable[tuple[str, str | bytes]]) -> None:
    (folder.path / subfolder).mkdir(exist_ok=True)
    for name, content in files:
        write_file(folder.path / subfolder / name, content)


def _image(spec: Spec, suffix: str) -> str | bytes:
    import vl_convert

    convert: Callable[..., str | bytes] = getattr(vl_convert, f"vegalite_to_{suffix}")
    options = {"scale": _PNG_SCALE} if suffix == "png" else {}
    theme = THEME | {"padding": _SVG_PADDING} if suffix == "svg" else THEME
    return convert(spec, config=theme, allowed_base_urls=[], **options)


def to_markdown(table: DataTable) -> str:
    """Format a table as a Markdown pipe table."""
    header, *rows = _texts(table, _MARKDOWN)
    rule = [{"l": ":---", "c": ":---:", "r": "---:"}[side] for side in _alignment(table)]
    text = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
    return f"{text}\n{_escaped(table.note, _MARKDOWN)}\n" if table.note else text


def to_latex(table: DataTable) -> str:
    """Format a table as a LaTeX `tabular` for the booktabs package."""
    cells = _texts(table, _LATEX)
    if table.footer_start is not None:
        cells = [[label, *map(_typeset, figures)] for label, *figures in cells]
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    if table.footer_start is not None:
        rows.insert(table.footer_start, r"\midrule")
    lines = [rf"\begin{{tabular}}{{{_alignment(table)}}}", r"\toprule", header, r"\midrule", *rows]
    lines.append(r"\bottomrule")
    for note in re.split(r"(?<=\.) ", _escaped(table.note, _LATEX)) if table.note else ():
        lines.append(rf"\multicolumn{{{len(table.columns)}}}{{l}}{{\footnotesize {note}}} \\")
    return "\n".join([*lines, r"\end{tabular}", ""])


def _typeset(cell: str) -> str:
    """Put a number in LaTeX maths mode, with its exponent and stars raised. Text is unchanged."""
    if not (match := re.fullmatch(r"(\(?)(-?[\d.,]+)(?:e([-+]\d+))?(\)?)((?:\{\*\})*)", cell)):
        return cell
    opening, digits, exponent, closing, stars = match.groups()
    power = rf" \times 10^{{{int(exponent)}}}" if exponent else ""
    raised = f"{{}}^{{{'*' * stars.count('*')}}}" if stars else ""
    return f"${opening}{digits.replace(',', '{,}')}{power}{closing}{raised}$"


def _alignment(table: DataTable) -> str:
    if table.footer_start is not None:
        return "l".ljust(len(table.columns), "c")
    return "".join("r" if is_numeric else "l" for is_numeric in table.is_numeric)


def _texts(table: DataTable, escapes: dict[str, str]) -> list[list[str]]:
    rows = [tuple(table.columns), *table.rows]
    return [[_escaped(shown(cell), escapes) for cell in row] for row in rows]


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return "".join(escapes.get(character, character) for character in " ".join(text.split()))


def _named_specs(report: Outline) -> Iterator[tuple[str, Spec]]:
    """Yield each chart's file name, without a suffix, and its spec."""
    for figure in (block for block in report.blocks if isinstance(block, Figure)):
        for number, (spec, title, note) in enumerate(figure.panels, start=1):
            if title:
                heading = {"title": {"text": literal(title), "subtitle": note}}
                yield slug(f"{figure.title} {number:03} {title}"), spec | heading
            else:
                yield slug(figure.title), spec
