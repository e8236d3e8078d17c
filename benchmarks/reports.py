"""The size of reports, the time a browser takes to draw them, and what they add to a run."""

import shutil

from harness import Result, agree, benchmark, peer, score_of, timed_run
from regression import synthetic

# Runs in the page, and notes after each painted frame which stages have been reached.
WATCH = """
window.reached = {};
const look = () => setTimeout(() => {
    const todo = [...document.querySelectorAll('.chart:not(.drawn, details *)')];
    if (document.readyState !== 'loading') {
        const isUnseen = chart => chart.getBoundingClientRect().top > innerHeight;
        if (todo.every(isUnseen)) reached['first screen'] ??= performance.now();
        if (!todo.length) return reached['every chart'] = performance.now();
    }
    requestAnimationFrame(look);
});
requestAnimationFrame(look);
"""


def drawing_seconds(path, times=3):
    """The quickest time to each stage, in a new headless Chromium each time."""
    from playwright.sync_api import sync_playwright

    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    tries = []
    with sync_playwright() as playwright:
        for _ in range(times):
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=[*offline, "--disable-gpu"]
            )
            tab = browser.new_page(viewport={"width": 1366, "height": 800})
            tab.wait_for_timeout(1500)  # The browser is still busy with its own start.
            tab.add_init_script(WATCH)
            tab.goto(path.as_uri())
            tab.wait_for_function("() => reached['every chart']", polling=200)
            tries.append(tab.evaluate("() => reached"))
            browser.close()
    return {stage: min(one[stage] for one in tries) / 1000 for stage in tries[0]}


def bounds(scratch, subject, *arguments):
    path = timed_run(scratch, *arguments)[1].path / "report.html"
    work = f"report of {subject}"
    yield Result(f"{work}, size", "the bound", path.stat().st_size / 1e6, 3, "MB", target=1)
    for stage, seconds in drawing_seconds(path).items():
        bound = 1 if stage == "first screen" else 2
        yield Result(f"{work}, {stage} drawn", "the bound", seconds, bound, target=1)


@benchmark
def real_data(scratch):
    yield from bounds(scratch, "the Play Store", "playstore")
    yield from bounds(scratch, "Ames", "ames")


@benchmark
def many_rows(scratch):
    data = synthetic(scratch / "long.csv", 2_000_000)
    yield from bounds(scratch, "2 million rows", *data, "output.report=true")


@benchmark
def many_jobs(scratch):
    sweep = "-m", "diabetes", "model=ridge", "model.alpha=range(1,501)", "features.degree=1,2"
    yield from bounds(scratch, "a 1,000-job sweep", *sweep)


@benchmark
def diabetes(scratch):
    from sklearn.datasets import load_diabetes

    load_diabetes(as_frame=True, scaled=False).frame.to_csv(scratch / "diabetes.csv", index=False)
    ours, run = timed_run(scratch, "diabetes", times=3)
    theirs = peer("ten_figures.py", scratch / "diabetes.csv", times=3)
    agree(score_of(run), theirs.answer)
    name = "pandas, statsmodels and ten matplotlib figures"
    yield Result("diabetes, report included", name, ours.seconds, theirs.seconds, target=1)
