"""foldwise from Python and in a notebook."""

from pathlib import Path

from bs4 import BeautifulSoup

import foldwise as fw
import runner

ROOT = Path(__file__).parents[1]


def test_foldwise_is_the_typed_and_documented_face_of_runner():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    for name in runner.__all__:
        assert getattr(fw, name) is getattr(runner, name)
        assert f"foldwise.{name}" in page
    assert not [name for name in vars(fw.Run) if name[0] != "_" and f"run.{name}(" not in page]
    assert all(Path(package.__file__).with_name("py.typed").exists() for package in (fw, runner))


def test_a_notebook_shows_scores_and_findings_as_text(houses):
    sweep = fw.run(None, [*houses, "question=<b>Why</b>?", "model=ols,ridge,mean"], sweep=True)
    page = BeautifulSoup(sweep._repr_html_(), "html.parser")
    assert page.h4.text == "<b>Why</b>?" and len(page("tr")) == 4
    assert [item.text for item in page("li")] == sweep.findings["message"].tolist() != []
    run = sweep.run(0)
    cells = [cell.text for cell in BeautifulSoup(run._repr_html_(), "html.parser")("td")]
    assert cells[0] == "rmse"
    assert abs(float(cells[1]) / sweep.leaderboard.set_index("run")["rmse"][0] - 1) < 1e-4


def test_the_report_is_shown_inline(houses):
    run = fw.run(None, houses)
    frame = BeautifulSoup(run.show(height=500)._repr_html_(), "html.parser").iframe
    assert frame["srcdoc"] == (run.path / "report.html").read_text(encoding="utf-8")
    assert "allow-same-origin" not in frame["sandbox"]
