"""The size of reports, the time a browser takes to draw them, and what they add to a run."""

import shutil

from harness import Result, agree, benchmark, foldwise, peer, score_of
from regression import synthetic

# Both give the milliseconds since the page was asked for, once their charts are drawn.
_WHEN_DRAWN = """() => [...document.querySelectorAll('.chart:not(.drawn)')].every(
    chart => chart.closest('details') || {unseen}) && performance.now()"""
STAGES = {
    "first screen": _WHEN_DRAWN.format(unseen="chart.getBoundingClientRect().top > innerHeight"),
    "every chart": _WHEN_DRAWN.format(unseen="false"),
}


def drawing_seconds(path, times=3):
    """The quickest time to each stage, in a new headless Chromium each time."""
    from playwright.sync_api import sync_playwright

    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    seconds = {stage: [] for stage in STAGES}
    with sync_playwright() as playwright:
        for _ in range(times):
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=[*offline, "--disable-gpu"]
            )
            tab = browser.new_page(viewport={"width": 1366, "height": 800})
            tab.goto(path.as_uri())
            for stage, test in STAGES.items():
                seconds[stage].append(tab.wait_for_function(test, polling=20).json_value() / 1000)
            browser.close()
    return {stage: min(own) for stage, own in seconds.items()}


def bounds(scratch, subject, *arguments):
    path = foldwise(scratch, *arguments)[1].path / "report.html"
    work = f"report of {subject}"
    yield Result(f"{work}, size", "the bound", path.stat().st_size / 1e6, 5, "MB", target=1)
    for stage, seconds in drawing_seconds(path).items():
        yield Result(f"{work}, {stage} drawn", "the bound", seconds, 2, target=1)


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
    ours, run = foldwise(scratch, "diabetes", times=3)
    theirs = peer("ten_figures.py", scratch / "diabetes.csv", times=3)
    agree(score_of(run), theirs.answer)
    name = "pandas, statsmodels and ten matplotlib figures"
    yield Result("diabetes, report included", name, ours.seconds, theirs.seconds, target=1)
