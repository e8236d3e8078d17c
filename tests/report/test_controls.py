"""What a reader can do to a report, in Chromium, Firefox and WebKit."""

import numpy as np
import pandas as pd
import pytest

import foldwise
from tests.marks import with_slow
from tests.report.browsers import Chromium, show, tab_of

FOLDS, MATRIX = "#error-in-each-fold", "#confusion-matrix"
OTHER_BROWSERS = "firefox", "webkit"


@pytest.fixture(scope="module", params=with_slow(["chromium", *OTHER_BROWSERS], OTHER_BROWSERS))
def tab(request, tmp_path_factory):
    yield from tab_of(request, tmp_path_factory)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """A classifier, and a regression with enough rows for its residuals to be binned."""
    random, root = np.random.default_rng(0), tmp_path_factory.mktemp("controls")
    frame = pd.DataFrame(
        {
            "a_column_with_a_rather_long_name": random.normal(size=2_100),
            "town": random.choice([f"a town with a long name {n}" for n in range(30)], 2_100),
        }
    )
    y = frame.iloc[:, 0] + random.normal(size=2_100)
    settings = {"dataset.target": "y", "jobs": 1}
    return {
        name: foldwise.run(
            None, settings | {"output.dir": root / name}, data=frame.assign(y=values)
        )
        for name, values in {"number": y, "classes": np.where(y > 0, "yes", "no")}.items()
    }


@pytest.fixture(scope="module")
def phone(tab, reports):
    """One page for most of the tests, since drawing it takes longer than they do."""
    show(tab, reports["number"], 390)
    return tab


def test_tooltips_belong_to_the_picked_series_until_a_second_press(phone):
    def hovered():
        phone.hover({"x": 1, "y": 1})
        phone.hover(phone.ask(f"pointsOf('{FOLDS}', 'Baseline')")[2]["at"])
        return phone.ask("tip()")

    def faded():
        names = "Test", "Baseline"
        points = (phone.ask(f"frames(3).then(() => pointsOf('{FOLDS}', '{n}'))") for n in names)
        return [own[0]["isFaded"] for own in points]

    entry = phone.ask(f"reach('{FOLDS} .role-legend-label text')")
    assert hovered()["Fold"] == "3"
    phone.click(entry)
    assert faded() == [False, True]
    assert hovered() == {}
    phone.touch(phone.ask(f"pointsOf('{FOLDS}', 'Test')")[2]["at"])
    assert phone.ask("tip()")["Fold"] == "3"
    assert faded() == [False, True]
    phone.touch(entry)
    assert faded() == [False, False]


def test_a_tap_near_a_marked_point_finds_it_and_not_the_cell_under_it(phone):
    point = phone.ask("aim('#residuals')")
    phone.touch({"x": point["x"], "y": point["y"] + 1})
    row = phone.ask("tip()")["Row"]
    for down in -7, 7:
        phone.touch({"x": point["x"], "y": point["y"] + down})
        assert "Row" in phone.ask("tip()")
    assert int(row) > 0


def test_a_pinch_zooms_the_chart_and_not_the_page(phone):
    def width():
        return phone.ask("spreadOf('#influence')")

    middle = phone.ask("reach('#influence svg')")
    before = width()
    phone.fingers(
        *(
            [middle | {"x": middle["x"] + side * gap} for gap in range(30, 61, 10)]
            for side in (-1, 1)
        )
    )
    assert width() == pytest.approx(2 * before, rel=0.1)
    assert phone.ask("visualViewport.scale") == 1
    assert phone.ask("tip()") == {}


def test_row_names_stay_pinned_beside_a_figure_and_sorting_returns_to_the_top(phone):
    phone.ask("reach('#coefficients .scroll')")
    for left in None, 250:
        if left:
            phone.ask(f"(one('#coefficients .scroll').scrollLeft = {left}, frames(3))")
        name, *others = phone.ask("seenCells('#coefficients')")
        assert name["column"] == 0
        assert any(cell["isNumber"] for cell in others)
    assert others[0]["column"] > 3
    assert phone.ask(
        "(one('#coefficients .scroll').scrollTop = 200, one('#coefficients .scroll').scrollTop)"
    )
    phone.click(phone.ask("frames(3).then(() => centre(one('#coefficients th button')))"))
    assert phone.ask("frames(3).then(() => one('#coefficients .scroll').scrollTop)") == 0


def test_a_tooltip_stays_on_a_magnified_screen(phone):
    if not isinstance(phone, Chromium):
        pytest.skip("only Chromium's driver can magnify a page")
    point = phone.ask("aim('#residuals')")
    phone.magnify(2)
    view = "(({offsetLeft: x, offsetTop: y, width, height}) => [x, y, x + width, y + height])"
    phone.ask(f"imitateFingers([[{point}]])")
    tip = phone.ask(
        "(({left, top, right, bottom}) => [left, top, right, bottom])(box(one('#tip')))"
    )
    screen = phone.ask(f"{view}(visualViewport)")
    phone.magnify(1)
    assert screen[2] - screen[0] < 200
    assert screen[0] <= tip[0] < tip[2] <= screen[2]
    assert screen[1] <= tip[1] < tip[3] <= screen[3]


def test_the_threshold_survives_rotating_and_printing(tab, reports):
    def shown():
        return tab.ask(f"texts('{MATRIX} .mark-text.role-mark text')")

    show(tab, reports["classes"], 390)
    start = shown()
    tab.ask(f"slide('{MATRIX} input', 0.2)")
    moved = shown()
    assert moved != start
    assert moved[-1].startswith("Threshold 0.2 flags")
    tab.resize(800)
    tab.ask("drawn()")
    assert shown() == moved
    tab.ask("(dispatchEvent(new Event('beforeprint')), frames(3))")
    assert tab.ask(f"one('{MATRIX} svg').width.baseVal.value") == 410
    assert shown() == moved
    tab.ask("(dispatchEvent(new Event('afterprint')), drawn())")
    assert (shown(), tab.ask(f"one('{MATRIX} input').value")) == (moved, "0.2")
