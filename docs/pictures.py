"""Redraw the manual's pictures by running the guides' own examples.

    python docs/pictures.py [GUIDE ...]

It needs the `dev` extra, and Chromium for the screenshot of a report.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
from pathlib import Path

import manual

import foldwise
from foldwise.cli.main import main

CHARTS = {
    "automatic": ("players", "effects-of-the-leading-features-*-years"),
    "classes": ("masses", "precision-and-recall"),
    "cleaning": ("clean", "from-rows-read-to-rows-used"),
    "counts": ("claims", "actual-against-expected-by-band"),
    "evaluation": ("grouped", "error-in-each-fold"),
    "experiments": ("penalties", "the-leaders"),
    "explanations": ("rents", "permutation-importances"),
    "features": ("cars", "effects-of-the-leading-features-*-horsepower"),
    "forecasts": ("homes", "series-and-forecasts-*-abilene"),
    "instruments": ("both", "estimate"),
    "monitoring": ("check", "score-by-period"),
    "numbers": ("rents", "standardised-coefficients"),
    "own-model": ("bench/first", "critical-difference"),
    "papers": ("beer", "estimate"),
    "prediction": ("rents", "residuals"),
    "python": ("svr", "effects-of-the-leading-features-*-bmi"),
    "recommenders": ("films", "error-by-what-is-known-of-the-item"),
    "selection": ("subsets", "features-of-the-best-subsets"),
    "sharing": ("outputs/rents", "actual-against-predicted"),
    "subgroups": ("groups", "subgroups-2-area-*-rmse"),
    "survival": ("relapse", "kaplan-meier-curves-*-arm"),
    "tables": ("churn", "gains"),
    "tuning": ("tuned", "inner-score-against-each-setting-*"),
    "tutorial": ("rents", "actual-against-predicted"),
}
"""For each guide, the folder that its example writes, and the name of the exported chart."""
_LEAST_WIDTH = 380


def draw(guide: Path) -> None:
    """Run a guide's example in the working folder, and store its chart."""
    text = guide.read_text(encoding="utf-8")
    manual.write_files(text)
    for command in manual.commands(text):
        with contextlib.redirect_stdout(io.StringIO()):
            if main(command.arguments) != command.status:
                sys.exit(f"{guide.name}: foldwise {' '.join(command.arguments)} failed.")
    if manual.run_python(text):
        sys.exit(f"{guide.name}: a Python example failed.")
    folder, name = CHARTS[guide.stem]
    figures = Path(folder, "figures")
    if not figures.exists():  # An example may export the chart itself, with its own options.
        foldwise.load(folder).report(figures="svg", only=[name.partition("-*")[0]])
    [chart] = figures.glob(f"{name}.svg")
    picture = enlarged(chart.read_text(encoding="utf-8"))
    (guide.parent / "pictures" / f"{guide.stem}.svg").write_text(picture, encoding="utf-8")
    if guide.stem == "tutorial":
        screenshot(Path(folder, "report.html"), manual.DOCS / "report.png")


def enlarged(svg: str) -> str:
    """Scale up a chart that the report draws small, as one of a gallery."""

    def size(match: re.Match[str]) -> str:
        width, height = map(float, match.groups())
        scale = max(1, _LEAST_WIDTH / width)
        return f'width="{width * scale:.0f}" height="{height * scale:.0f}"'

    return re.sub(r'width="([\d.]+)" height="([\d.]+)"', size, svg, count=1)


def screenshot(report: Path, target: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 760})
        page.goto(report.resolve().as_uri())
        page.wait_for_selector("header .chart :is(svg, canvas)")
        page.screenshot(path=target)


if __name__ == "__main__":
    for name in sys.argv[1:] or CHARTS:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            draw(manual.DOCS / "guides" / f"{name}.md")
        print(f"Drew {name}")
