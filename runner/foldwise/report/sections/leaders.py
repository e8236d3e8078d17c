"""The first screen's answer for a sweep or comparison: who won, and whether the rest tie."""

from __future__ import annotations

from foldwise.core.wording import counted, shown
from foldwise.report.blocks import Answer, Answers, Figure, Section
from foldwise.report.content.gain import GAIN_TOPIC, gain_sentence
from foldwise.report.content.leaderboard import Leaderboard, compares_estimates
from foldwise.report.drawing.charts import confidence_interval, interval_chart
from foldwise.report.drawing.theme import BLUE, ORANGE
from foldwise.report.glossary import metric_words
from foldwise.report.view import FolderView
from foldwise.report.wording import with_error

section = Section("Leaders", 10)

_LEADERS = 8
"""How many of a sweep's best runs the first screen's chart shows."""


@section.answers("leaderboard", position=10, is_aggregate=True)
def winner(view: FolderView) -> Answers:
    board = Leaderboard(view)
    runs, failed, metric = len(board.rows), len(board.rows) - len(board.complete), board.metric
    tiles = {"Runs": shown(runs)} | ({"Not completed": shown(failed)} if failed else {})
    if compares_estimates(view):
        text = (
            "Choose among the specifications by the design of the study. The one that fits or "
            "predicts best need not give the right effect."
        )
        if board.ranked:
            text += f" To rank them as predictors, set output.rank_by={metric.name}."
        yield Answer("Which to use", text, tiles=tiles, is_last=True)
        return
    if not board.ranked:
        text = (
            "The runs are not ranked, since none was tested on rows that it had not seen."
            if board.complete
            else f"None of these {runs:,} runs completed."
        )
        yield Answer("Best run", text, tiles=tiles, is_last=not board.complete)
        return
    best, *others = board.ranked
    tied = sum(bool(row["tied_with_best"]) for row in others)
    first = {
        f"Best test {metric.label}": with_error(board.score(best), board.std_error(best)),
        "Baseline": shown(board.run(best).scores("baseline")[metric.name]["value"]),
    }
    tiles = first | tiles | {"Tied with the best": shown(tied)}
    yield Answer("Best run", _verdict(board, tied), tiles=tiles, figure=_leaders(board))
    if metric.name != board.run(best).metric.name:
        yield Answer("Ranked by", f"{metric_words(metric)}.")


@section.answers("leaderboard", position=49, is_aggregate=True)
def gain_over_seeds(view: FolderView) -> Answers:
    """Quote the mean that was ranked, where the best run's own answer would quote one seed."""
    board = Leaderboard(view)
    for best in board.ranked[:1]:
        if best.get("seeds", 1) > 1 and board.metric.name == board.run(best).metric.name:
            yield Answer(GAIN_TOPIC, gain_sentence(board.run(best), board.score(best)))


def _verdict(board: Leaderboard, tied: int) -> str:
    best, *others = board.ranked
    name = board.description(best)
    among = "Among the largest group of comparable runs, the" if "group" in best else "The"
    sentence = f"{among} best is {name}."
    if others and tied == len(others):
        everyone = f"All {tied + 1:,}" if tied > 1 else "The two"
        kind = "settings" if "seeds" in best else "runs"
        sentence = (
            f"{everyone} {'comparable ' * ('group' in best)}{kind} tie: their test scores differ "
            f"by no more than chance. The best score is that of {name}."
        )
    elif tied:
        behind = len(others) - tied
        sentence += (
            f" It ties with {counted(tied, 'other')}, and is reliably ahead of the remaining "
            f"{'one' if behind == 1 else shown(behind)}."
        )
    elif others:
        sentence += " It is reliably ahead of the rest."
    if best.get("seeds", 1) > 1:
        sentence += (
            f" Apart from the test {board.metric.label}, what follows is for seed {best['seed']}."
        )
    return sentence


def _leaders(board: Leaderboard) -> Figure:
    leaders = board.ranked[:_LEADERS]
    values, labels = list(map(board.score, leaders)), list(map(board.label, leaders))
    colours = [ORANGE if row["tied_with_best"] else BLUE for row in leaders]
    spans = [confidence_interval(board.test_score(row)) for row in leaders]
    spec = interval_chart(labels, values, spans, f"Test {board.metric.label}", colours=colours)
    caption = (
        "Lines are 95% intervals. Orange marks the best and its ties, by a "
        f"paired test that can separate runs whose lines overlap. {board.left_out(leaders)}"
    )
    return Figure("The leaders", caption, spec, "full")
