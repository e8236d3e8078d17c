"""Who rated what, and where a rating model does well."""

from __future__ import annotations

from itertools import pairwise

from runner.report.blocks import Blocks, Figure, Grid, Section
from runner.report.charts import bar_chart, line_chart
from runner.report.source import Source, grouped, pluck
from runner.report.vega import BLUE, GREY, amount, chart, layer
from runner.report.wording import percent, shortened

section = Section("Ratings")

RANKING_READING = (
    "Each user's top list, beside a list of the most popular items. Higher is better. Expect the "
    "popular list to have more hits: a hit needs the user to have rated the item at all, and these "
    "models predict how an item would be rated, not whether."
)
_LABELS = 20


@section.part("rating_counts")
def distribution(run: Source) -> Blocks:
    counts = run.common("rating_counts")
    ratings = pluck(counts, "rating")
    half = 0.45 * min((b - a for a, b in pairwise(ratings)), default=1)
    columns = {"rating": ratings, "y": pluck(counts, "count")}
    columns |= {"x": [r - half for r in ratings], "x2": [r + half for r in ratings]}
    bars = layer(
        {"type": "rect"},
        columns,
        x=amount("x", run.target),
        x2={"field": "x2"},
        y=amount("y", "Ratings", zero=True),
        y2={"datum": 0},
    )
    spec = chart(bars, tips={"rating": run.target, "y": "Ratings"})
    yield Figure("Distribution of ratings", "How often each rating was given.", spec)


@section.part("long_tail")
def long_tails(run: Source) -> Blocks:
    # The first few ranks are each one person or item.
    ranks = [line for line in run.records("long_tail") if line["rank"] >= run.smallest_group]
    if sides := grouped(ranks, "side"):
        lines = {
            f"{side.capitalize()}s": (pluck(own, "rank"), pluck(own, "ratings"))
            for side, own in sides.items()
        }
        axes = (
            amount("x", "Rank, most ratings first", type="log"),
            amount("y", "Ratings", type="log"),
        )
        reading = "Both axes are logarithmic. Little is known of the users and items on the right."
        yield Figure("The long tails", reading, line_chart(lines, *axes))


@section.part("labels")
def labels(run: Source) -> Blocks:
    common = [line for line in run.common("labels") if line["items"] >= run.smallest_group]
    for kind, own in grouped(common, "kind").items():
        top = sorted(own, key=lambda line: -line["items"])[:_LABELS]
        names = [
            f"{shortened(line['label'] or '', 20)} ({line['mean_rating']:.1f})" for line in top
        ]
        reading = "Those on the most items, each with the mean rating of its items."
        yield Figure(f"Items by {kind}", reading, bar_chart(names, pluck(top, "items"), "Items"))


@section.part("support_errors")
def support(run: Source) -> Blocks:
    for side, bands in grouped(run.common("support_errors"), "side").items():
        labels = [
            f"{b['low']:,}" + f"\N{EN DASH}{b['high']:,}" * (b["high"] != b["low"]) for b in bands
        ]
        at = list(range(len(bands)))
        lines = {
            "Model": (at, pluck(bands, "rmse")),
            "Baseline": (at, pluck(bands, "baseline_rmse")),
        }
        axes = amount("x", f"Training ratings of the {side}", padding=16), amount("y", "Test RMSE")
        spec = line_chart(lines, *axes, colours=[BLUE, GREY], labels=labels)
        reading = f"Where the model lies below the baseline, it knows enough of the {side}."
        yield Figure(f"Error by what is known of the {side}", reading, spec)


@section.part("sources")
def sources(run: Source) -> Blocks:
    lines = run.common("sources")
    names = [f"{line['source']} ({percent(line['share'])})" for line in lines]
    reading = "Where each test prediction came from. A model falls back when it lacks neighbours."
    yield Figure("Error by source", reading, bar_chart(names, pluck(lines, "rmse"), "Test RMSE"))
    yield Grid.of("Sources", "The same, with counts.", lines, layout="half")


@section.part("ranking")
def ranking(run: Source) -> Blocks:
    records = [
        {"metric": f"{metric} at {lines[0]['n']}"}
        | {line["predictor"]: line["value"] for line in lines}
        for metric, lines in grouped(run.records("ranking"), "metric").items()
    ]
    yield Grid.of("Ranking metrics", RANKING_READING, records)


@section.part("recommendations")
def recommendations(run: Source) -> Blocks:
    if run.shows_rows:
        reading = "What the saved model suggests to a few users, and why."
        yield Grid.of("Sample recommendations", reading, run.records("recommendations"))
