"""The tables that describe a set of ratings or clicks."""

from __future__ import annotations

from collections.abc import Mapping

from foldwise.core.arrays import Integers
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Finding
from foldwise.core.results import Output, Table, aggregate_line
from foldwise.core.wording import counted
from foldwise.ratings.inputs.catalogue import Catalogue
from foldwise.ratings.inputs.training import IndexedRatings

_BINS = 40
"""With more distinct ratings than this, they are counted in this many bins."""
_TAIL_POINTS = 200
"""The most ranks, evenly spaced on a log scale, that long_tail.csv keeps for each side."""
_MAX_LABELS = 50
"""The most genres, and the most tags, in labels.csv."""


def describe_ratings(ratings: IndexedRatings, catalogue: Catalogue) -> Output:
    """How the ratings are distributed over values, users, items and labels."""
    counts = {"user": ratings.counts.user_counts, "item": ratings.counts.item_counts}
    tables, findings = {"long_tail": _long_tail(counts)}, [*catalogue.findings]
    users, items = (int(np.count_nonzero(side)) for side in counts.values())
    by_whom = f"by {counted(users, 'user')} of {counted(items, 'item')}"
    summary: dict[str, str]
    if ratings.are_clicks:
        summary = {"Clicks": aggregate_line(f"{counted(len(ratings.values), 'row')}, {by_whom}")}
    else:
        values = pd.Series(ratings.values, copy=False).value_counts().sort_index()
        tables["rating_counts"] = _rating_counts(values)
        findings += _off_scale(values)
        summary = {
            "Ratings": f"{len(ratings.values):,} from {values.index[0]:g} to {values.index[-1]:g}, "
            f"{by_whom}; {len(ratings.values) / (users * items):.2%} of all pairs"
        }
    if catalogue.names:
        summary["Catalogue"] = aggregate_line(", ".join(catalogue.names))
    if not ratings.are_clicks and any(labels.names for labels in catalogue.labels.values()):
        tables["labels"] = _labels(catalogue, ratings)
    checks = [] if ratings.are_clicks else ["ratings far off the scale"]
    return Output(tables, findings, summary, checks)


def _rating_counts(values: pd.Series) -> Table:
    levels, counts = values.index.to_numpy(), values.to_numpy()
    if len(levels) > _BINS:
        counts, edges = np.histogram(levels, _BINS, weights=counts)
        levels = (edges[:-1] + edges[1:]) / 2
    return {"rating": levels, "count": counts}


def _off_scale(values: pd.Series) -> list[Finding]:
    """Find a lowest or highest rating far from the rest, such as Jester's 99 for "not rated"."""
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
    """The ratings, mean rating and items of each genre and tag. Only the commonest are kept."""
    counts, sums = (np.bincount(ratings.items, w, ratings.shape[1]) for w in (None, ratings.values))
    parts = []
    for kind, labels in catalogue.labels.items():
        count, total = (np.bincount(labels.codes, per[labels.items]) for per in (counts, sums))
        table: dict[str, object] = {"kind": kind, "label": labels.names, "count": count.astype(int)}
        table |= {"mean_rating": total / count, "items": np.bincount(labels.codes)}
        parts += [pd.DataFrame(table).nlargest(_MAX_LABELS, "items")] if labels.names else []
    return pd.concat(parts)
