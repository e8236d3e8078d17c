"""The distribution of ratings or clicks, a model's errors by support, and its ranking metrics."""

from __future__ import annotations

from itertools import pairwise

from foldwise.report.blocks import Blocks, DataTable, Figure, Section
from foldwise.report.drawing.charts import bar_chart, line_chart
from foldwise.report.drawing.theme import BLUE, GREY
from foldwise.report.drawing.vega import chart, layer, x_axis, y_axis
from foldwise.report.privacy import AggregateView, large_groups
from foldwise.report.view import SMALLEST_GROUP, FolderView, Record, grouped, pluck
from foldwise.report.wording import percent, shortened

section = Section("Ratings", 50, lambda run: not run.has_clicks)
clicks = Section("Clicks", 50, lambda run: run.has_clicks)

_RANKING_CAPTION = (
    "Each user's top list, beside a list of the most popular items. Higher is better. A hit is an "
    "item that the user liked in the test rows."
)
_LABELS = 20
"""How many genres or tags are drawn."""


@section.aggregate("rating_counts")
def distribution(run: FolderView) -> Blocks:
    counts = run.records("rating_counts")
    ratings = pluck(counts, "rating")
    half = 0.45 * min((b - a for a, b in pairwise(ratings)), default=1)
    columns = {"rating": ratings, "y": pluck(counts, "count")}
    columns |= {"x": [r - half for r in ratings], "x2": [r + half for r in ratings]}
    bars = layer(
        {"type": "rect"},
        columns,
        x=x_axis(run.target),
        x2={"field": "x2"},
        y=y_axis("Ratings", zero=True),
        y2={"datum": 0},
    )
    spec = chart(bars, tips={"rating": run.target, "y": "Ratings"})
    yield Figure("Distribution of ratings", "How often each rating was given.", spec)


@clicks.aggregate("long_tail")
@section.aggregate("long_tail")
def long_tails(run: FolderView) -> Blocks:
    if sides := grouped(run.records("long_tail"), "side"):
        lines = {
            f"{side.capitalize()}s": (pluck(own, "rank"), pluck(own, "ratings"))
            for side, own in sides.items()
        }
        rows = "clicks" if run.has_clicks else "ratings"
        x = x_axis(f"Rank, most {rows} first", type="log")
        spec = line_chart(lines, x, y_axis(rows.capitalize(), type="log"))
        caption = "Both axes are logarithmic. Little is known of the users and items on the right."
        yield Figure("The long tails", caption, spec)


@section.aggregate("labels")
def labels(run: FolderView) -> Blocks:
    for kind, own in grouped(run.records("labels"), "kind").items():
        top = sorted(own, key=lambda line: -line["items"])[:_LABELS]
        names = [
            f"{shortened(line['label'] or '', 20)} ({line['mean_rating']:.1f})" for line in top
        ]
        caption = "Those on the most items, each with the mean rating of its items."
        yield Figure(f"Items by {kind}", caption, bar_chart(names, pluck(top, "items"), "Items"))


@section.aggregate("support_errors")
def support(run: FolderView) -> Blocks:
    name, y = run.metric.name, y_axis(f"Test {run.metric.label}")
    for side, bands in grouped(run.records("support_errors"), "side").items():
        at, columns = pluck(bands, "low"), {"Model": name, "Baseline": f"baseline_{name}"}
        lines = {label: (at, pluck(bands, column)) for label, column in columns.items()}
        x = x_axis(f"Training ratings of the {side}, at least", type="symlog")
        x["axis"]["values"] = at
        spec = line_chart(lines, x, y, colours=[BLUE, GREY])
        caption = f"Where the model lies below the baseline, it knows enough of the {side}."
        yield Figure(f"Error by what is known of the {side}", caption, spec)


@section.aggregate("sources")
def sources(run: FolderView) -> Blocks:
    lines = run.records("sources")
    names = [f"{line['source']} ({percent(line['share'])})" for line in lines]
    caption = "Where each test prediction came from. A model falls back when it lacks neighbours."
    spec = bar_chart(names, pluck(lines, run.metric.name), f"Test {run.metric.label}")
    yield Figure("Error by source", caption, spec)
    yield DataTable("Sources", "The same, with counts.", lines, layout="half")


@section.aggregate("ranking")
def ranking(run: FolderView) -> Blocks:
    [first, *_] = run.records("ranking", predictor="model")
    yield ranking_table({f"by {first['ranker']}" if first.get("ranker") else "model": run})


def ranking_table(runs: dict[str, FolderView]) -> DataTable:
    """The ranking metrics of some runs, and of the popular list."""
    lists = {label: run.records("ranking", predictor="model") for label, run in runs.items()}
    for run in list(runs.values())[:1]:
        lists["popular"] = run.records("ranking", predictor="popular")
    records = [
        {"list": label} | {f"{line['metric']} at {line['n']}": line["value"] for line in lines}
        for label, lines in lists.items()
    ]
    return DataTable("Ranking metrics", _RANKING_CAPTION, records)


@clicks.part("recommendations")
@section.part("recommendations")
def recommendations(run: FolderView) -> Blocks:
    caption = "What the saved model suggests to a light, a typical and a heavy user, and why."
    yield DataTable("Sample recommendations", caption, run.records("recommendations"))


def _shown_counts(view: AggregateView, records: list[Record]) -> list[Record]:
    """Round the ratings. Many distinct ones are stored as bins, whose centres reveal the range."""
    digits = 2 if len(records) > 20 else 4
    return [r | {"rating": float(f"{r['rating']:.{digits}g}")} for r in large_groups(view, records)]


def _without_the_most_active(view: AggregateView, records: list[Record]) -> list[Record]:
    """Drop the top ranks, each of which is the count of a single user or item."""
    return [line for line in records if line["rank"] >= SMALLEST_GROUP]


section.allow("ranking")
section.allow("labels", "sources", "support_errors", keep=large_groups)
section.allow("rating_counts", keep=_shown_counts)
section.allow("long_tail", keep=_without_the_most_active)
