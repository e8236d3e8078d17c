"""Ranking setups over several data sets.

A setup is a combination of the settings that vary within a data set, other than the seed. Settings
that only change from one data set to the next, such as the target, belong to the data set.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, pa
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.core.results import Output, State, Table
from foldwise.execution.comparison.datasets import numbered
from foldwise.metrics.base import Metric
from foldwise.metrics.ranks import rank_tests
from foldwise.report.content.leaderboard import settings_text

Setup = tuple[str | None, ...]
"""The values of the settings that vary within a data set."""


class Outcome(NamedTuple):
    """How one job did."""

    run: int
    settings: Mapping[str, str | None]
    score: float | None
    """Its test score, or None if it failed or has none."""
    baseline: float | None
    group: int | None
    """Equal for jobs that were scored on the same rows."""


class DatasetResults(NamedTuple):
    """The jobs on one data set, and the metric that ranks them."""

    metric: Metric
    outcomes: list[Outcome]


def ranks(datasets: Mapping[str, DatasetResults]) -> Output:
    """Rank the setups over the data sets that had them all, if there are two or more of each."""
    keys = _setup_keys(datasets.values())
    jobs: dict[str, dict[Setup, list[Outcome]]] = {name: {} for name in datasets}
    for name, results in datasets.items():
        for outcome in results.outcomes:
            jobs[name].setdefault(tuple(map(outcome.settings.get, keys)), []).append(outcome)
    setups = list(dict.fromkeys(setup for own in jobs.values() for setup in own))
    if len(datasets) < 2 or len(setups) < 2:
        return Output()
    reasons = {name: _why_left_out(own, len(setups)) for name, own in jobs.items()}
    if len(used := [name for name in datasets if reasons[name] is None]) < 2:
        return Output()
    cells = {
        name: _cells(datasets[name].metric, [jobs[name][setup] for setup in setups])
        for name in used
    }
    template = "The ranking across data sets leaves out '{dataset}', since {reason}."
    findings: list[Finding] = [
        AggregateFinding("dataset_left_out", template, harm=Harm.SERIOUS, dataset=name, reason=why)
        for name, why in reasons.items()
        if why
    ]
    return Output(_tables(keys, setups, cells), findings)


def _setup_keys(datasets: Iterable[DatasetResults]) -> list[str]:
    keys = (
        key
        for _, outcomes in datasets
        for key in dict.fromkeys(key for outcome in outcomes for key in outcome.settings)
        if key != "seed" and len({outcome.settings.get(key) for outcome in outcomes}) > 1
    )
    return sorted(dict.fromkeys(keys), key=lambda key: key != "model")


def _why_left_out(jobs: Mapping[Setup, list[Outcome]], setups: int) -> str | None:
    if len(jobs) < setups:
        return "not every setup was run on it"
    if all(job.score is None for own in jobs.values() for job in own):
        return "no job on it has a test score"
    whole = [own for own in jobs.values() if all(job.score is not None for job in own)]
    if len({job.group for own in whole for job in own}) > 1:
        return "its setups were scored on different rows"
    return None


def _cells(metric: Metric, by_setup: Sequence[list[Outcome]]) -> list[State]:
    """Score and rank the setups on one data set. A setup with failed jobs ranks behind the rest."""
    from scipy.stats import rankdata

    finished = [job for own in by_setup for job in own if job.score is not None]
    # A failed job is given the worst loss of any job or baseline, so that failing never pays.
    worst = max(metric.loss(s) for j in finished for s in (j.score, j.baseline) if s is not None)
    losses = [
        math.fsum(worst if job.score is None else metric.loss(job.score) for job in own) / len(own)
        for own in by_setup
    ]
    scores = [[job.score for job in own if job.score is not None] for own in by_setup]
    failed = [len(own) - len(scored) for own, scored in zip(by_setup, scores, strict=True)]
    # Scores that differ only by rounding error are tied.
    order = [
        (failures / len(own), float(f"{loss:.10g}"))
        for own, failures, loss in zip(by_setup, failed, losses, strict=True)
    ]
    places = rankdata([sorted(order).index(one) for one in order])
    relative = _relative_losses(metric, np.array(losses))
    return [
        {
            "metric": metric.name,
            "score": math.fsum(scores[at]) / len(scores[at]) if scores[at] else None,
            "rank": float(places[at]),
            "relative_loss": float(relative[at]),
            "failed_jobs": failed[at],
            "run": own[0].run,
        }
        for at, own in enumerate(by_setup)
    ]


def _relative_losses(metric: Metric, losses: Floats) -> Floats:
    """Each distance from a perfect score, over the smallest. NaN if the best score is perfect."""
    perfect = metric.bounds[metric.higher_is_better]
    if not math.isfinite(perfect):  # An own metric states no bounds.
        perfect = math.nan if metric.higher_is_better else 0.0
    distances = losses - metric.loss(perfect)
    return distances / distances.min() if distances.min() > 0 else np.full(len(losses), np.nan)


def _tables(
    keys: list[str], setups: list[Setup], cells: Mapping[str, list[State]]
) -> dict[str, Table]:
    def matrix(column: str) -> Floats:
        return np.array([[cell[column] for cell in own] for own in cells.values()], float)

    tests, mean_ranks = rank_tests(matrix("rank")), matrix("rank").mean(axis=0)
    relative = matrix("relative_loss")
    defined = relative[np.isfinite(relative).all(axis=1)]
    mean_losses = np.exp(np.log(defined).mean(axis=0)) if len(defined) else relative[0]
    order = np.lexsort((mean_losses, mean_ranks)).tolist()
    settings = [dict(zip(keys, setup, strict=True)) for setup in setups]
    labels = numbered([settings_text(own, keys) or "defaults" for own in settings])
    pairs = list(combinations(order, 2))
    by_dataset = [
        {"setup": labels[at], "dataset": name, **own[at]}
        for at in order
        for name, own in cells.items()
    ]
    return {
        "ranks": {
            "setup": [labels[at] for at in order],
            **{key: pa.array([settings[at][key] for at in order], "string") for key in keys},
            "mean_rank": mean_ranks[order],
            "relative_loss": mean_losses[order],
            "failed_jobs": matrix("failed_jobs").sum(axis=0).astype(int)[order],
            "p_value": tests.pair_p_values[order[0], order],
            "tied_with_best": ~tests.differ[order[0], order],
        },
        "dataset_scores": {key: [line[key] for line in by_dataset] for key in by_dataset[0]},
        "rank_pairs": {
            "better": [labels[first] for first, _ in pairs],
            "worse": [labels[second] for _, second in pairs],
            "difference": [mean_ranks[second] - mean_ranks[first] for first, second in pairs],
            "p_value": [tests.pair_p_values[pair] for pair in pairs],
            "tied": [not tests.differ[pair] for pair in pairs],
        },
        "rank_test": {
            "datasets": [len(cells)],
            "datasets_needed": [tests.datasets_needed],
            "statistic": [tests.statistic],
            "p_value": [tests.p_value],
            "critical_difference": [tests.critical_difference],
        },
    }
