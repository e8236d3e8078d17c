"""Figures, Markdown and LaTeX, and the wording of numbers."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import foldwise
from foldwise.core.wording import shown
from foldwise.report.blocks import DataTable
from foldwise.report.output.exports import to_latex, to_markdown
from foldwise.report.wording import percent, shortened, slug, with_error


def test_each_chart_becomes_an_svg_with_marks(made, page, cli, awkward):
    shutil.copytree(made("awkward").path, "run")
    result = cli("report", "run", "--figures", "svg", "--tables", "markdown")
    assert (result.status, result.err) == (0, "")
    files = sorted(Path("run/figures").iterdir())
    assert len(files) == sum(len(card["specs"]) for card in page(made("awkward")).cards.values())
    texts = set()
    for path in files:
        image = ElementTree.parse(path).getroot()
        assert any(len(g) for g in image.iter() if "role-mark" in g.get("class", "")), path.name
        texts |= set(image.itertext())
    assert set(awkward) <= texts
    rmse = made("awkward").metrics.query("predictor == 'model' and part == 'test'")["value"].iloc[0]
    assert f"| RMSE | {rmse:#.4g} |" in Path("run/tables/metrics.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_other_image_formats(homes, cli, suffix, start):
    homes[["area"]].to_csv("area.csv", index=False)
    cli("explore", "area.csv", "output.dir=out")
    foldwise.load("out").report(figures=suffix, tables="latex")
    assert Path(f"out/figures/distributions-001-area.{suffix}").read_bytes().startswith(start)
    assert r"\begin{tabular}" in Path("out/tables/numeric-columns.tex").read_text("utf-8")


def test_an_unknown_format_is_refused(made):
    with pytest.raises(foldwise.InputError, match="Choose from: svg, png, pdf"):
        made("run").report(figures="gif")


GRID = DataTable("", "", [{"a_b": "[x] | <i>\n50% & $\\{", "R²": 0.51234}, {"a_b": "~^#*"}])


def test_markdown_keeps_text_as_text():
    assert to_markdown(GRID).splitlines() == [
        r"| a\_b | R² |",
        "| :--- | ---: |",
        r"| \[x\] \| \<i\> 50% \& \$\\{ | 0.5123 |",
        r"| \~^#\* |  |",
    ]


def test_latex_keeps_text_as_text():
    assert to_latex(GRID).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & R\textsuperscript{2} \\",
        r"\midrule",
        r"{[}x{]} \textbar{} \textless{}i\textgreater{} 50\% \& \$\textbackslash{}\{ & 0.5123 \\",
        r"\textasciitilde{}\textasciicircum{}\#{*} &  \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@given(st.floats(-1e300, 1e300))
def test_a_shown_number_is_right_to_four_digits(value):
    assert float(shown(value).replace(",", "")) == pytest.approx(value, rel=5.1e-4, abs=1e-320)


def test_sensible_digits():
    values = [0.1, 0.49996, 1973.0, 180796.06, 2930, 3e-58, -0.0]
    assert list(map(shown, values)) == ["0.1", "0.5000", "1973", "180,796", "2,930", "3e-58", "0"]
    assert with_error(54.575, 2.5589) == "54.6 ± 2.6"
    assert with_error(19211.2, 876.0) == "19,210 ± 880"
    assert with_error(0.5, 0.0996) == "0.50 ± 0.10"
    assert list(map(percent, [0, 1e-5, 0.07, 0.999, 1])) == ["0%", "<0.1%", "7.0%", ">99%", "100%"]


@given(st.text("aZ9 ./\\\n\0é数😀", max_size=80))
def test_any_name_shortens_and_makes_a_safe_file_name(text):
    assert len(shortened(text, 18)) <= 18
    assert set(slug(text)) <= set("abcdefghijklmnopqrstuvwxyz0123456789-")


def test_only_some_exports(houses, cli):
    cli("run", *houses, "output.dir=out")
    cli("report", "out", "--figures", "svg", "--only", "Q-Q", "influence")
    assert sorted(path.stem for path in Path("out/figures").iterdir()) == [
        "influence",
        "q-q-plot-of-the-residuals",
    ]
    assert "'residuals'" in cli("report", "out", "--figures", "svg", "--only", "residualz").err
