"""Tables that break down a ratings model's errors, and that score its top-n lists."""

from __future__ import annotations

from dataclasses import replace

from foldwise.core.arrays import Arrays, Integers
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.core.results import Output, State, aggregate_line
from foldwise.metrics.base import Predictions
from foldwise.metrics.errors import MeanAbsoluteError, RootMeanSquaredError
from foldwise.ratings.inputs.training import IndexedRatings
from foldwise.ratings.models.base import FALLBACKS
from foldwise.targets.lists import Lists
from foldwise.task import Evaluation

_MAIN = RootMeanSquaredError()
_METRICS = _MAIN, MeanAbsoluteError()
_MANY_FALLBACKS = 0.25
"""A finding is raised if more than this share of the test predictions fell back."""


def count_bin(counts: Integers) -> Integers:
    """0 for no ratings, 1 for one, 2 for two or three, 3 for four to seven, and so on."""
    return np.asarray(np.frexp(counts)[1], np.int8)


def describe_sources(
    ratings: IndexedRatings, evaluation: Evaluation, own_source: str, falls_back: bool
) -> Output:
    """The test scores of the model's own estimates and of each fallback. Flags many fallbacks."""
    lines = [
        {"source": source, "count": int(rows.sum()), "share": rows.mean()}
        | {metric.name: evaluation.score(metric, ratings.values, rows) for metric in _METRICS}
        for source in (own_source, *FALLBACKS)
        if (rows := evaluation.predictions["source"] == source.encode()).any()
    ]
    shares = ", ".join(
        f"{line['source']} {line['share']:.1%} ({_MAIN.label} {line[_MAIN.name]:.4g})"
        for line in lines
    )
    share = sum(line["share"] for line in lines if line["source"] in FALLBACKS)
    template = (
        "{share:.0%} of the test predictions fell back to the bias model or the global mean, so "
        "the score says little about the model. Use more ratings per user and item, or "
        "{fix}, which keeps every user in training."
    )
    fix = Fix.setting("split", "user_share")
    many = falls_back and share > _MANY_FALLBACKS
    findings: list[Finding] = (
        [AggregateFinding("many_fallbacks", template, share=share, fix=fix)] if many else []
    )
    checks = ["predictions that fell back to an average"] if falls_back else []
    return Output({"sources": pd.DataFrame(lines)}, findings, {"Sources": shares}, checks)


def describe_support(ratings: IndexedRatings, evaluation: Evaluation) -> Output:
    """The test scores by how many training ratings the user or the item had."""
    baseline, lines = replace(evaluation, predictions=evaluation.baseline), []
    for side in "user", "item":
        bins = np.concatenate([fold[f"{side}_bin"] for fold in evaluation.fold_diagnostics])
        for number in np.flatnonzero(np.bincount(bins)):
            rows = np.flatnonzero(bins == number)
            lines.append(
                {"side": side, "low": 2**number // 2, "high": 2**number - 1, "count": len(rows)}
                | {_MAIN.name: evaluation.score(_MAIN, ratings.values, rows)}
                | {f"baseline_{_MAIN.name}": baseline.score(_MAIN, ratings.values, rows)}
            )
    return Output({"support_errors": pd.DataFrame(lines)})


def describe_repeated_pairs(ratings: IndexedRatings, evaluation: Evaluation) -> Output:
    """Flag test rows whose user-item pair is also in training, as only a test file allows."""
    pairs = ratings.users.astype(np.int64) * ratings.shape[1] + ratings.items
    twins = np.isin(pairs[evaluation.rows], pairs[evaluation.train])
    if not twins.any():
        return Output()
    score = None if twins.all() else evaluation.score(_MAIN, ratings.values, ~twins)
    template = (
        "The user and item of {rows:test row} are also a pair in training, which flatters the "
        + ("score. " if score is None else "score. Without them the test {metric} is {score:.4g}. ")
        + "Remove them from one of the files."
    )
    finding = AggregateFinding(
        "twins", template, harm=Harm.CRITICAL, rows=twins.sum(), metric=_MAIN.label, score=score
    )
    return Output(findings=[finding])


def describe_lists(
    target: Lists, model: Arrays, popular: Arrays, ranker: str, by_rating: bool
) -> Output:
    """Score the model's lists and the popular lists, from their relevant test rows.

    `ranker` names what ordered the model's lists, which is the rating model only if `by_rating`.
    """
    if not (count := len(model["rank"])):
        return Output(
            summary={
                "Ranking": aggregate_line(
                    "not scored, since no test rating reaches ranking.threshold"
                )
            }
        )
    metrics, lines, summary, main = target.metrics, [], {}, []
    for predictor, columns, source in ("model", model, ranker), ("popular", popular, None):
        scores = {m.name: m.score(Predictions(np.ones(count), columns)) for m in metrics}
        lines += [
            {
                "predictor": predictor,
                "metric": name,
                "value": value,
                "n": target.n,
                "ranker": source,
            }
            for name, value in scores.items()
        ]
        texts = (f"{name} {value:.4f}" for name, value in scores.items())
        label = f"by {source}" if source else predictor
        summary[f"Top {target.n}, {label}"] = aggregate_line(", ".join(texts))
        main.append(scores[target.main_metric])
    template = (
        "The lists score an {metric} of {model}, below the {popular} of simply listing the most "
        "popular items. "
    ) + (
        "Use {fix}, so that a ranker orders them."
        if by_rating
        else "Do not rely on them; more ratings per user and item may help."
    )
    advice: State = {"fix": Fix.setting("ranking.by", "auto")} if by_rating else {}
    finding = AggregateFinding(
        "loses_to_popular",
        template,
        harm=Harm.SERIOUS,
        metric=metrics[0].label,
        model=main[0],
        popular=main[1],
        **advice,
    )
    loses = metrics[0].loss(main[0]) > metrics[0].loss(main[1])
    return Output({"ranking": pd.DataFrame(lines)}, [finding] if loses else [], summary)
