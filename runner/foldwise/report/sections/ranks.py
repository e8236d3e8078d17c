"""The ranking of setups over several data sets."""

from __future__ import annotations

from foldwise.core.wording import counted, listed, shown
from foldwise.report.blocks import Answer, Answers, Blocks, DataTable, Figure, Section
from foldwise.report.drawing.charts import MAX_LABELS, label_chart, label_layer, rule
from foldwise.report.drawing.theme import BLUE, ORANGE
from foldwise.report.drawing.vega import x_axis
from foldwise.report.view import FolderView, Record, chart_columns, grouped, pluck

section = Section("Across data sets", 5)
section.allow("ranks", "dataset_scores", "rank_pairs", "rank_test")


@section.answers("ranks", position=5, is_aggregate=True)
def winner(view: FolderView) -> Answers:
    lines, [test] = view.records("ranks"), view.records("rank_test")
    best, cells = lines[0], grouped(view.records("dataset_scores"), "dataset")
    leaders = [line["setup"] for line in lines if line["mean_rank"] == best["mean_rank"]]
    text = (
        f"Over {counted(len(cells), 'data set')}, {listed(leaders, 4)} "
        f"{'has' if len(leaders) == 1 else 'share'} the best mean rank of the {len(lines)} setups, "
        f"{shown(best['mean_rank'], 3)}. {_verdict(lines, test)}"
    )
    tiles = {
        "Best mean rank": shown(best["mean_rank"], 3),
        "Data sets": shown(len(cells)),
        "Setups": shown(len(lines)),
    }
    if failed := sum(pluck(lines, "failed_jobs")):
        tiles["Failed jobs"] = shown(failed)
    yield Answer("Best setup", text, tiles=tiles, figure=_critical_difference(lines, test))
    winners = [f"{name}: {_first(view, own)}" for name, own in cells.items()]
    yield Answer("Data sets", "The best score on each:", winners, is_last=True)


def _verdict(lines: list[Record], test: Record) -> str:
    if test["datasets"] < test["datasets_needed"]:
        return (
            "That is too few data sets for a test, so the order may be chance. Telling "
            f"{len(lines)} setups apart takes at least {test['datasets_needed']} data sets."
        )
    friedman = f"Friedman's test, p = {shown(test['p_value'], 2)}"
    tied = [line["setup"] for line in lines[1:] if line["tied_with_best"]]
    behind = [line["setup"] for line in lines if not line["tied_with_best"]]
    if not behind:
        return f"No setup is reliably behind it ({friedman}, then Nemenyi's test of each pair)."
    if not tied:
        return f"It is reliably ahead of the rest ({friedman})."
    return (
        f"It is reliably ahead of {listed(behind, 4)} ({friedman}), but cannot be told apart from "
        f"{listed(tied, 4)}."
    )


def _first(view: FolderView, cells: list[Record]) -> str:
    """Name the setups that rank first on one data set, with their score."""
    best = min(cells, key=lambda cell: cell["rank"])
    names = [cell["setup"] for cell in cells if cell["rank"] == best["rank"]]
    return f"{listed(names, 3)} ({view.metrics[best['metric']].label} {shown(best['score'])})"


def _critical_difference(lines: list[Record], test: Record) -> Figure:
    drawn, width = lines[:MAX_LABELS], test["critical_difference"]
    labels, x = pluck(drawn, "setup"), x_axis("Mean rank (1 is best)")
    columns = chart_columns(drawn, x="mean_rank") | {
        "low": [line["mean_rank"] - width / 2 for line in drawn],
        "high": [line["mean_rank"] + width / 2 for line in drawn],
        "colour": [ORANGE if line["tied_with_best"] else BLUE for line in drawn],
    }
    colour = {"field": "colour", "type": "nominal", "scale": None}
    bar = {"type": "rule", "strokeWidth": 2, "tooltip": None}
    bars = label_layer(
        bar, labels, columns, x=x | {"field": "low"}, x2={"field": "high"}, color=colour
    )
    dot = {"type": "circle", "size": 80, "opacity": 1}
    points = label_layer(dot, labels, columns, x=x, color=colour)
    spec = label_chart(labels, rule("x", columns["high"][0]), bars, points, tips={"x": "Mean rank"})
    caption = (
        f"Each line is as long as the critical difference, {shown(width, 3)} ranks. Setups whose "
        "lines overlap cannot be told apart. Orange marks the best and its ties."
    )
    if len(drawn) < len(lines):
        caption += f" Shown: the best {len(drawn)} of {len(lines):,} setups."
    return Figure("Critical difference", caption, spec, "full")


@section.aggregate("ranks")
def ranking(view: FolderView) -> Blocks:
    lines, [test] = view.records("ranks"), view.records("rank_test")
    has_failures = any(pluck(lines, "failed_jobs"))
    records = [
        {
            "setup": line["setup"],
            "mean rank": line["mean_rank"],
            "relative loss": line["relative_loss"],
            "failed jobs": line["failed_jobs"] if has_failures else None,
            "p-value": line["p_value"],
            "tied": line["tied_with_best"],
        }
        for line in lines
    ]
    caption = (
        "Setups are ranked on each data set by their mean score over the seeds. The relative loss "
        "is a setup's loss divided by the best one on that data set, as a geometric mean: 1.05 is "
        "5% behind. The p-value is Nemenyi's, against the first setup."
    )
    cells = view.records("dataset_scores")
    if omitted := {cell["dataset"]: None for cell in cells if cell["relative_loss"] is None}:
        caption += f" The relative loss is undefined on {listed(omitted)}, so it leaves that out."
    if has_failures:
        caption += " A setup with a failed job ranks last on that data set."
    note = f"The best mean rank is that of {lines[0]['setup']}. {_verdict(lines, test)}"
    yield DataTable("Ranks", caption, records, mark="tied", note=note)


@section.aggregate("dataset_scores")
def scores(view: FolderView) -> Blocks:
    records = [
        {"setup": setup}
        | {f"{c['dataset']} ({view.metrics[c['metric']].label})": _score_and_rank(c) for c in cells}
        for setup, cells in grouped(view.records("dataset_scores"), "setup").items()
    ]
    note = "Each cell is the mean test score, with the setup's rank on that data set in brackets."
    yield DataTable("Setups by data sets", "Each data set has its own metric.", records, note=note)


def _score_and_rank(cell: Record) -> str:
    score = "failed" if cell["score"] is None else shown(cell["score"])
    partly = f", {cell['failed_jobs']} failed" * bool(cell["failed_jobs"] and cell["score"])
    return f"{score}{partly} ({cell['rank']:g})"
