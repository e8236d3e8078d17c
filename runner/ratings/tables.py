"""The tables that describe a set of ratings, and those that say where a model errs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from runner.core.arrays import Arrays, Integers
from runner.core.lazy import np, pd
from runner.core.messages import Finding
from runner.core.results import Output, Table
from runner.core.wording import counted
from runner.metrics.base import Predictions
from runner.metrics.errors import MeanAbsoluteError, RootMeanSquaredError
from runner.ratings.catalogue import Catalogue
from runner.ratings.models.base import BIAS, SOURCES
from runner.ratings.training import IndexedRatings
from runner.targets.lists import Lists
from runner.task import Evaluation

_MAIN = RootMeanSquaredError()
_METRICS = _MAIN, MeanAbsoluteError()
_BINS = 40
_TAIL_POINTS = 200
_MOST_LABELS = 50
_MANY_FALLBACKS = 0.25


def describe_ratings(ratings: IndexedRatings, catalogue: Catalogue) -> Output:
    """How the ratings are distributed over values, users, items and labels."""
    counts = {"user": ratings.counts.user_counts, "item": ratings.counts.item_counts}
    tables, findings = {"long_tail": _long_tail(counts)}, [*catalogue.findings]
    users, items = (int(np.count_nonzero(side)) for side in counts.values())
    by_whom = f"by {counted(users, 'user')} of {counted(items, 'item')}"
    if ratings.are_clicks:
        summary = {"Clicks": f"{counted(len(ratings.values), 'row')}, {by_whom}"}
    else:
        values = pd.Series(ratings.values, copy=False).value_counts().sort_index()
        tables["rating_counts"] = _rating_counts(values)
        findings += _off_scale(values)
        summary = {
            "Ratings": f"{len(ratings.values):,} from {values.index[0]:g} to {values.index[-1]:g}, "
            f"{by_whom}; {len(ratings.values) / (users * items):.2%} of all pairs"
        }
    if catalogue.names:
        summary["Catalogue"] = ", ".join(catalogue.names)
    if not ratings.are_clicks and any(labels.names for labels in catalogue.labels.values()):
        tables["labels"] = _labels(catalogue, ratings)
    return Output(tables, findings, summary)


def count_bin(counts: Integers) -> Integers:
    """0 for no ratings, 1 for one, 2 for two or three, 3 for four to seven, and so on."""
    return np.asarray(np.frexp(counts)[1], np.int8)


def describe_sources(ratings: IndexedRatings, evaluation: Evaluation, falls_back: bool) -> Output:
    """The test scores by what each prediction rests on, with a finding if many fell back."""
    lines = [
        {"source": source, "count": int(rows.sum()), "share": rows.mean()}
        | {metric.name: evaluation.score(metric, ratings.values, rows) for metric in _METRICS}
        for source in SOURCES
        if (rows := evaluation.predictions["source"] == source.encode()).any()
    ]
    shares = ", ".join(
        f"{line['source']} {line['share']:.1%} ({_MAIN.label} {line[_MAIN.name]:.4g})"
        for line in lines
    )
    share = sum(line["share"] for line in lines if line["source"] in SOURCES[BIAS:])
    template = (
        "{share:.0%} of the test predictions fell back to the bias model or the global mean, so "
        "the score says little about the model. Use more ratings per user and item, or "
        "split=user_share, which keeps every user in training."
    )
    many = falls_back and share > _MANY_FALLBACKS
    findings = [Finding("many_fallbacks", template, share=share)] if many else []
    return Output({"sources": pd.DataFrame(lines)}, findings, {"Sources": shares})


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


def describe_twins(ratings: IndexedRatings, evaluation: Evaluation) -> Output:
    """A finding if test rows repeat pairs in training, which only a separate test file can."""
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
    finding = Finding("twins", template, rows=twins.sum(), metric=_MAIN.label, score=score)
    return Output(findings=[finding])


def describe_lists(target: Lists, model: Arrays, popular: Arrays, by_rating: bool) -> Output:
    """The scores of a ratings run's lists, from the predictions for the relevant test rows."""
    if not (count := len(model["rank"])):
        return Output(
            summary={"Ranking": "not scored, since no test rating reaches ranking.threshold"}
        )
    metrics, lines, summary, main = target.metrics, [], {}, []
    for predictor, columns in ("model", model), ("popular", popular):
        scores = {m.name: m.score(Predictions(np.ones(count), columns)) for m in metrics}
        lines += [
            {"predictor": predictor, "metric": name, "value": value, "n": target.n}
            for name, value in scores.items()
        ]
        texts = (f"{name} {value:.4f}" for name, value in scores.items())
        summary[f"Top {target.n}, {predictor}"] = ", ".join(texts)
        main.append(scores[target.main_metric])
    template = (
        "The lists score an {metric} of {model}, below the {popular} of simply listing the most "
        "popular items. "
    ) + (
        "Remove ranking.by=rating, so that a ranker orders them."
        if by_rating
        else "Do not rely on them; more ratings per user and item may help."
    )
    finding = Finding(
        "loses_to_popular", template, metric=metrics[0].label, model=main[0], popular=main[1]
    )
    loses = metrics[0].loss(main[0]) > metrics[0].loss(main[1])
    return Output({"ranking": pd.DataFrame(lines)}, [finding] if loses else [], summary)


def _rating_counts(values: pd.Series) -> Table:
    levels, counts = values.index.to_numpy(), values.to_numpy()
    if len(levels) > _BINS:
        counts, edges = np.histogram(levels, _BINS, weights=counts)
        levels = (edges[:-1] + edges[1:]) / 2
    return {"rating": levels, "count": counts}


def _off_scale(values: pd.Series) -> list[Finding]:
    """A value that lies further from the rest than they spread, as Jester's 99 for "not rated"."""
    levels = values.index.to_numpy()
    if len(levels) < 5:
        return []
    template = (
        "The rating {value:g}, in {rows:row}, is far outside the others ({low:g} to {high:g}). If "
        "it stands for no rating, drop those rows with a cleaning rule."
    )
    return [
        Finding("off_scale", template, value=value, rows=values[value], low=rest[0], high=rest[-1])
        for value, rest in ((levels[0], levels[1:]), (levels[-1], levels[:-1]))
        if np.abs(rest - value).min() > 2 * (rest[-1] - rest[0])
    ]


def _long_tail(counts: Mapping[str, Integers]) -> Table:
    parts = []
    for side, own in counts.items():
        falling = np.sort(own[own > 0])[::-1]
        ranks = np.unique(np.geomspace(1, len(falling), _TAIL_POINTS).round().astype(np.int64))
        parts.append(pd.DataFrame({"side": side, "rank": ranks, "ratings": falling[ranks - 1]}))
    return pd.concat(parts)


def _labels(catalogue: Catalogue, ratings: IndexedRatings) -> Table:
    """`count` is of the ratings of the items that bear a label. Those on most items are kept."""
    counts, sums = (np.bincount(ratings.items, w, ratings.shape[1]) for w in (None, ratings.values))
    parts = []
    for kind, labels in catalogue.labels.items():
        count, total = (np.bincount(labels.codes, per[labels.items]) for per in (counts, sums))
        table: dict[str, object] = {"kind": kind, "label": labels.names, "count": count.astype(int)}
        table |= {"mean_rating": total / count, "items": np.bincount(labels.codes)}
        parts += [pd.DataFrame(table).nlargest(_MOST_LABELS, "items")] if labels.names else []
    return pd.concat(parts)
