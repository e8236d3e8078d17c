"""A report's charts as image files, and its tables as Markdown or LaTeX."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from runner.core.errors import InputError
from runner.core.parallel import with_progress
from runner.core.wording import shown, suggestion
from runner.report.blocks import Figure, Grid
from runner.report.outline import Outline
from runner.report.pages import write_report
from runner.report.vega import THEME, Spec, literal
from runner.report.wording import slug
from runner.store.files import write_file
from runner.store.folder import Folder

T = TypeVar("T")

_IMAGES, _LANGUAGES = ("svg", "png", "pdf"), ("markdown", "latex")
_PNG_SCALE = 3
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
    """Draw a finished folder's report again, with the exports whose names hold one of `only`."""
    for name, value, known in ("figures", figures, _IMAGES), ("tables", tables, _LANGUAGES):
        if value is not None and value not in known:
            raise InputError(f"{name}={value} is not a format. Choose from: {', '.join(known)}.")
    folder.require("run", "sweep", "comparison", "exploration")
    report = write_report(folder, rows)
    specs = dict(_named_specs(report)) if figures else {}
    grids = {slug(b.title): b for b in report.blocks if tables and isinstance(b, Grid)}
    names = [*specs, *grids]
    wanted = {name for name in names if not only or any(slug(word) in name for word in only)}
    if only and not wanted:
        advice = suggestion(only[0], names) if names else "Add --figures or --tables."
        raise InputError(f"--only matches nothing. {advice}")
    if figures:
        _export_figures(_made(report, "figures"), _among(specs, wanted), figures)
    if tables:
        _export_tables(_made(report, "tables"), _among(grids, wanted), tables)
    return folder.path / "report.html"


def _among(named: dict[str, T], wanted: set[str]) -> dict[str, T]:
    return {name: value for name, value in named.items() if name in wanted}


def _export_figures(folder: Path, specs: dict[str, Spec], suffix: str) -> None:
    import vl_convert

    convert = getattr(vl_convert, f"vegalite_to_{suffix}")
    options: Spec = {"config": THEME, "allowed_base_urls": []}
    options |= {"scale": _PNG_SCALE} if suffix == "png" else {}
    for name in with_progress(specs, "figure", len(specs)):
        write_file(folder / f"{name}.{suffix}", convert(specs[name], **options))


def _export_tables(folder: Path, grids: dict[str, Grid], language: str) -> None:
    suffix, write = {"markdown": ("md", to_markdown), "latex": ("tex", to_latex)}[language]
    for name, grid in grids.items():
        write_file(folder / f"{name}.{suffix}", write(grid))


def to_markdown(grid: Grid) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", text)

    header, *rows = ([escaped(text) for text in row] for row in _texts(grid))
    rule = ["---:" if is_numeric else ":---" for is_numeric in grid.is_numeric]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def to_latex(grid: Grid) -> str:
    """A tabular with the rules of the booktabs package."""
    escapes = str.maketrans(_LATEX)
    header, *rows = (" & ".join(t.translate(escapes) for t in row) + r" \\" for row in _texts(grid))
    alignment = "".join("r" if is_numeric else "l" for is_numeric in grid.is_numeric)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _texts(grid: Grid) -> list[list[str]]:
    return [[" ".join(shown(cell).split()) for cell in row] for row in [grid.header, *grid.rows]]


def _named_specs(report: Outline) -> Iterator[tuple[str, Spec]]:
    for figure in (block for block in report.blocks if isinstance(block, Figure)):
        for number, (spec, title, note) in enumerate(figure.panels, start=1):
            if title:
                heading = {"title": {"text": literal(title), "subtitle": note}}
                yield slug(f"{figure.title} {number:03} {title}"), spec | heading
            else:
                yield slug(figure.title), spec


def _made(report: Outline, name: str) -> Path:
    folder = report.source.folder.path / name
    folder.mkdir(exist_ok=True)
    return folder
