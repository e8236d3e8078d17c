"""Labels, tables and touch, over every kind of report, in Chromium and in Firefox."""

import pytest

from tests.marks import with_slow
from tests.report.browsers import Chromium, show, tab_of

KINDS = [
    "run", "private", "path", "tuned", "forest", "exhaustive", "dated", "ratings", "sweep",
    "comparison", "wide", "classes", "grades", "counts", "gam", "auto", "specifications", "clicks",
]  # fmt: skip
RARER = [kind for kind in KINDS if kind not in ("run", "sweep", "ratings", "classes", "dated")]


@pytest.fixture(scope="module", params=with_slow(["chromium", "firefox"], ["firefox"]))
def tab(request, tmp_path_factory):
    yield from tab_of(request, tmp_path_factory)


@pytest.mark.parametrize("kind", with_slow(KINDS, RARER))
def test_no_label_is_cut_or_covered_at_either_width(tab, made, kind):
    show(tab, made(kind), 1280)
    assert tab.ask("faults()") == []
    tab.resize(390)
    tab.ask("drawn()")
    assert tab.ask("faults()") == []


def test_the_probe_sees_a_cut_label_an_overlap_and_half_a_number(tab, made):
    show(tab, made("run"), 390)
    kinds = {fault.split(":")[0] for fault in tab.ask("(spoil(), faults())")}
    assert kinds >= {"cut", "overlap", "half a number"}


def test_a_finger_scrolls_the_page_and_a_tap_shows_a_value(tab, made):
    run = made("run")
    show(tab, run, 390)
    point, before = tab.ask("aim('#residuals')"), tab.ask("ticks('#residuals')")
    tab.touch({"x": point["x"] + 4, "y": point["y"] + 4})
    tip = tab.ask("tip()")
    stored = run.predictions.set_index("row").loc[int(tip["Row"])]
    assert float(tip["Predicted price"]) == pytest.approx(stored["predicted"], rel=1e-4)

    top = tab.ask("scrollY")
    tab.touch(
        *({"x": point["x"] - step // 3, "y": point["y"] - step} for step in range(0, 150, 15))
    )
    assert tab.ask("ticks('#residuals')") == before
    if isinstance(tab, Chromium):  # Firefox's made-up touches reach the page but do not scroll it.
        assert tab.ask("scrollY") > top


def test_a_binned_cell_gives_its_ranges(tab, made):
    show(tab, made("private"), 390)
    tab.touch(tab.ask("aim('#actual-against-predicted', 'rect')"))
    low, high = map(float, tab.ask("tip()")["Predicted price"].split(" to "))
    assert low < high


def test_a_phone_has_a_way_back_to_the_contents(tab, made):
    show(tab, made("run"), 390)
    tab.ask("aim('#residuals')")
    tab.touch(tab.ask("centre(document.querySelector('#to-contents'))"))
    assert abs(tab.ask("frames(6).then(() => box(document.querySelector('nav')).top)")) < 2
