"""Reports in a real headless Chromium."""

from contextlib import contextmanager

import pytest

import foldwise

DRAWN = """() => [...document.querySelectorAll('.chart')].every(
    chart => chart.closest('details:not([open])') || chart.classList.contains('drawn'))"""
TICKS_DIFFER = """([chart, before]) => before.join() !==
    [...chart.querySelectorAll('.role-axis-label text')].map(tick => tick.textContent).join()"""
# Marks that carry data and take up room, as against axes and legends.
EMPTY = """() => [...document.querySelectorAll('.chart')].filter(
    chart => ![...chart.querySelectorAll('.role-mark > *')].some(mark => {
        const box = mark.getBBox();
        return box.width + box.height > 0;
    })).map(chart => chart.ariaLabel)"""


@contextmanager
def opened(browser, run, width=1280):
    tab, complaints = browser.new_page(viewport={"width": width, "height": 800}), []
    address = (run.path / "report.html").as_uri()
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(error))
    tab.on("request", lambda sent: sent.url == address or complaints.append(sent.url))
    tab.goto(address)
    tab.wait_for_function(DRAWN, timeout=60_000)
    yield tab
    tab.close()
    assert complaints == []


def open_folds(tab):
    tab.evaluate("() => document.querySelectorAll('details').forEach(fold => fold.open = true)")
    tab.wait_for_function(DRAWN, timeout=60_000)


@pytest.mark.parametrize("name", ["private", "path", "ratings", "comparison"])
def test_every_chart_has_marks_and_fits_a_phone(browser, made, name):
    with opened(browser, made(name), width=375) as tab:
        open_folds(tab)
        assert tab.locator(".chart").count() > 8
        assert tab.evaluate(EMPTY) == []
        assert tab.evaluate("() => document.documentElement.scrollWidth") == 375


def test_awkward_names_stay_text_and_still_plot(browser, made, awkward):
    with opened(browser, made("awkward")) as tab:
        assert tab.evaluate("() => window.ran") is None
        assert tab.locator("h1").inner_text() == awkward[0]
        drawn = tab.locator("#the-target-by-level svg text").all_text_contents()
        assert {*awkward[1:], "__proto__"} <= set(drawn)
        assert tab.evaluate(EMPTY) == []

        card = tab.locator("#subsets-with-and-without-a-feature")
        orange = card.locator(".role-mark > [fill='#d55e00']")
        before = orange.evaluate_all("marks => marks.map(mark => mark.outerHTML)")
        card.locator("select").select_option(label="x|y_$%#")
        card.locator("svg text", has_text="x|y_$%#").wait_for()
        assert orange.count() == len(before) == 2**5 / 2
        assert orange.evaluate_all("marks => marks.map(mark => mark.outerHTML)") != before


def test_the_leaderboard_sorts_and_the_legend_picks_a_series(browser, made):
    sweep = made("sweep")
    board = sweep.leaderboard
    with opened(browser, sweep) as tab:
        assert tab.evaluate(EMPTY) == []
        card = tab.locator("#all-runs")
        for column, ascending in ("run", True), ("run", False), ("model.alpha", True):
            card.get_by_role("button", name=column, exact=True).click()
            runs = map(int, card.locator("tbody td:nth-child(2)").all_inner_texts())
            found = board.set_index("run", drop=False)[column][list(runs)]
            expected = board[column].sort_values(ascending=ascending)
            assert found.tolist() == pytest.approx(expected.tolist(), nan_ok=True)

        card = tab.locator("#actual-against-predicted")
        card.locator(".role-legend-label text").first.click(force=True)
        card.locator(".role-mark > [opacity='0.05']").first.wait_for(state="attached")
        assert card.locator(".role-mark > [opacity='0.5']").count() == 200


def test_hovering_and_zooming(browser, made):
    with opened(browser, made("run")) as tab:
        card = tab.locator("#actual-against-predicted")
        # Scrolling hides the tip, and its event comes a frame later.
        card.evaluate("""card => new Promise(done => {
            addEventListener('scroll', done);
            card.scrollIntoView();
        })""")
        card.locator(".mark-symbol > path").last.hover(force=True)
        tab.locator("#tip", has_text="Predicted").wait_for()
        row = int(tab.locator("#tip b").first.inner_text())
        actual = float(tab.locator("#tip b").last.inner_text())
        stored = made("run").predictions.set_index("row")["actual"][row]
        assert actual == pytest.approx(stored, rel=1e-4)

        ticks = card.locator(".role-axis-label text")
        before = ticks.all_text_contents()
        tab.keyboard.down("Control")
        tab.mouse.wheel(0, -1500)
        tab.wait_for_function(TICKS_DIFFER, arg=[card.element_handle(), before])


def test_the_datas_scatter_plots_zoom(browser, made):
    with opened(browser, made("run")) as tab:
        for card in "#features-against-the-target", "#pair-plot":
            chart = tab.locator(f"{card} .chart").first
            before = chart.locator(".role-axis-label text").all_text_contents()
            chart.hover()
            tab.keyboard.down("Control")
            tab.mouse.wheel(0, -1500)
            tab.wait_for_function(TICKS_DIFFER, arg=[chart.element_handle(), before])


def test_printing_draws_the_folded_charts(browser, cli, homes, tmp_path):
    homes.assign(**{f"x{n}": homes["age"] % n for n in range(2, 7)}).to_csv("wide.csv", index=False)
    assert cli("explore", "wide.csv", "output.dir=out").status == 0
    with opened(browser, foldwise.load(tmp_path / "out")) as tab:
        assert tab.locator(".drawn").count() < tab.locator(".chart").count()
        tab.evaluate(
            "() => matchMedia('print').addEventListener('change', ({matches}) => {"
            f"if (matches) window.empty = ({EMPTY})()}})"
        )
        assert tab.pdf().startswith(b"%PDF")
        assert tab.evaluate("() => window.empty") == []
        assert tab.locator("details[open]").count() == 0

        label = tab.locator("#distributions summary")
        closed = label.inner_text()
        for expected in "Show fewer", closed:
            label.click()
            label.get_by_text(expected).wait_for()
