"""The tables that describe a set of ratings, and those that say where a model errs."""

from __future__ import annotations

from typing import Any

from runner.core.arrays import Flags, Floats, Integers
from runner.core.lazy import np, pd
from runner.core.messages import Finding
from runner.core.results import Output, Table
from runner.core.wording import counted
from runner.ratings.catalogue import Catalogue
from runner.ratings.models.base import BIAS, SOURCES
from runner.ratings.training import Ratings
from runner.task import Evaluation

_BINS = 40
_TAIL_POINTS = 200
_MOST_LABELS = 50
_MANY_FALLBACKS = 0.25


def describe_ratings(ratings: Ratings, catalogue: Catalogue) -> Output:
    counts: dict[str, Integers] = {
        "user": np.bincount(ratings.users),
        "item": np.bincount(ratings.items, minlength=ratings.shape[1]),
    }
    values = pd.Series(ratings.values, copy=False).value_counts().sort_index()
    tables = {"rating_counts": _rating_counts(values), "long_tail": _long_tail(counts)}
    users, items = (int(np.count_nonzero(side)) for side in counts.values())
    summary = {
        "Ratings": f"{len(ratings.values):,} from {values.index[0]:g} to {values.index[-1]:g}, by "
        f"{counted(users, 'user')} of {counted(items, 'item')}; "
        f"{len(ratings.values) / (users * items):.2%} of all pairs"
    }
    if catalogue.names:
        summary["Catalogue"] = ", ".join(catalogue.names)
    if any(labels.names for labels in catalogue.labels.values()):
        sums: Any = np.bincount(ratings.items, ratings.values, ratings.shape[1])
        tables["labels"] = _labels(catalogue, counts["item"], sums)
    return Output(tables, [*catalogue.findings, *_off_scale(values)], summary)


def band(counts: Integers) -> Integers:
    """0 for no ratings, 1 for one, 2 for two or three, 3 for four to seven, and so on."""
    return np.frexp(counts)[1].astype(np.int8)


def describe_errors(ratings: Ratings, evaluation: Evaluation, falls_back: bool) -> Output:
    if not evaluation.folds:
        return Output()
    actual = ratings.values[evaluation.rows]
    errors = evaluation.predictions["predicted"] - actual
    lines = [
        {"source": source, "count": int(own.sum()), "share": own.mean()}
        | {"rmse": _rmse(errors[own]), "mae": np.abs(errors[own]).mean()}
        for source in SOURCES
        if (own := evaluation.predictions["source"] == source.encode()).any()
    ]
    tables = {
        "sources": pd.DataFrame(lines),
        "support_errors": _support_errors(
            evaluation, errors, evaluation.baseline["predicted"] - actual
        ),
    }
    shares = (f"{one['source']} {one['share']:.1%} (RMSE {one['rmse']:.4g})" for one in lines)
    findings = []
    fallen = sum(line["share"] for line in lines if line["source"] in SOURCES[BIAS:])
    if falls_back and fallen > _MANY_FALLBACKS:
        message = (
            f"{fallen:.0%} of the test predictions fell back to the bias model or the global mean, "
            "so the score says little about the model. Use more ratings per user and item, or "
            "split=user_share, which keeps every user in training."
        )
        findings.append(Finding("many_fallbacks", "{text}", text=message))
    return Output(tables, findings, {"Sources": ", ".join(shares)})


def describe_twins(ratings: Ratings, evaluation: Evaluation) -> Output:
    """Only a separate test file can repeat a pair that is in training."""
    pairs = ratings.users.astype(np.int64) * ratings.shape[1] + ratings.items
    twins: Flags = np.isin(pairs[evaluation.rows], pairs[evaluation.train])
    if not twins.any():
        return Output()
    errors = (evaluation.predictions["predicted"] - ratings.values[evaluation.rows])[~twins]
    without = f" Without them the test RMSE is {_rmse(errors):.4g}." if len(errors) else ""
    message = (
        f"The user and item of {counted(int(twins.sum()), 'test row')} are also a pair in "
        f"training, which flatters the score.{without} Remove them from one of the files."
    )
    return Output(findings=[Finding("twins", "{text}", text=message)])


def _rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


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
    return [
        Finding(
            "off_scale",
            f"The rating {value:g}, in {counted(int(values[value]), 'row')}, is far outside the "
            f"others ({rest[0]:g} to {rest[-1]:g}). If it stands for no rating, drop those rows "
            "with a cleaning rule.",
        )
        for value, rest in ((levels[0], levels[1:]), (levels[-1], levels[:-1]))
        if np.abs(rest - value).min() > 2 * (rest[-1] - rest[0])
    ]


def _long_tail(counts: dict[str, Integers]) -> Table:
    parts = []
    for side, own in counts.items():
        falling = np.sort(own[own > 0])[::-1]
        ranks = np.unique(np.geomspace(1, len(falling), _TAIL_POINTS).round().astype(np.int64))
        parts.append(pd.DataFrame({"side": side, "rank": ranks, "ratings": falling[ranks - 1]}))
    return pd.concat(parts)


def _labels(catalogue: Catalogue, counts: Integers, sums: Floats) -> Table:
    """`count` is of the ratings of the items that bear a label. Those on most items are kept."""
    parts = []
    for kind, labels in catalogue.labels.items():
        count, total = (np.bincount(labels.codes, per[labels.items]) for per in (counts, sums))
        table: dict[str, Any] = {"kind": kind, "label": labels.names, "count": count.astype(int)}
        table |= {"mean_rating": total / count, "items": np.bincount(labels.codes)}
        parts += [pd.DataFrame(table).nlargest(_MOST_LABELS, "items")] if labels.names else []
    return pd.concat(parts)


def _support_errors(evaluation: Evaluation, errors: Floats, baseline_errors: Floats) -> Table:
    """Test errors by how many training ratings the user or the item had."""
    parts = []
    for side in "user", "item":
        bands = np.concatenate([review[f"{side}_band"] for review in evaluation.fold_diagnostics])
        counts = np.bincount(bands)
        filled = np.flatnonzero(counts)
        table = {
            "side": side,
            "low": 2**filled // 2,
            "high": 2**filled - 1,
            "count": counts[filled],
        }
        for name, own in ("rmse", errors), ("baseline_rmse", baseline_errors):
            table[name] = np.sqrt(np.bincount(bands, own**2)[filled] / counts[filled])
        parts.append(pd.DataFrame(table))
    return pd.concat(parts)
