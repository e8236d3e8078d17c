"""Each user's top items, and how good such lists are."""

from __future__ import annotations

from collections.abc import Callable

from runner.core.arrays import Arrays, Floats, Integers, Rows
from runner.core.context import Context
from runner.core.lazy import np, pd, sparse
from runner.core.results import Output
from runner.ratings.matrix import RatingMatrix
from runner.ratings.models.base import RatingPredictor
from runner.ratings.ranking import TopN
from runner.ratings.training import TrainingSet

_USUAL_MIN_RATINGS = 20
_PAIRS_AT_ONCE = 2_000_000
_METRICS = ("precision", "recall", "ndcg", "coverage")
_PREDICTORS = ("model", "popular")


def usual_min_ratings(matrix: RatingMatrix) -> int:
    """20, unless the items that have so many hold under half of the ratings."""
    counts = np.sort(matrix.item_counts)
    middle = counts[np.searchsorted(np.cumsum(counts), counts.sum() / 2)]
    return min(_USUAL_MIN_RATINGS, int(middle))


def by_popularity(matrix: RatingMatrix, min_ratings: int) -> Integers:
    """The items that have enough ratings to be listed, the most rated first."""
    order = np.argsort(-matrix.item_counts, kind="stable")
    return order[matrix.item_counts[order] >= min_ratings]


def top_items(
    score: Callable[[Integers, Integers], Floats] | None,
    users: Integers,
    rated: sparse.csr_array,
    candidates: Integers,
    n: int,
) -> Integers:
    """Each user's `n` best candidates that `rated` does not mark in their row, padded with -1.

    Equal scores keep the order of `candidates`, which is all that counts if there is no `score`.
    """
    best, items = np.empty((len(users), 0)), np.empty((len(users), 0), np.intp)
    # In blocks of items, since the work on an item's neighbours is shared by all the users.
    width = max(1, _PAIRS_AT_ONCE // len(users))
    for start in range(0, len(candidates), width):
        block = candidates[start : start + width]
        columns, rows = np.nonzero(rated[:, block].toarray().T == 0)
        scores = np.full((len(users), len(block)), -np.inf)
        scores[rows, columns] = score(users[rows], block[columns]) if score else 0
        best = np.hstack([best, scores])
        items = np.hstack([items, np.broadcast_to(block, scores.shape)])
        order = np.argsort(-best, axis=1, kind="stable")[:, :n]
        best, items = np.take_along_axis(best, order, 1), np.take_along_axis(items, order, 1)
    return np.where(best > -np.inf, items, -1)


def list_scores(lists: Integers, liked: sparse.csr_array, n: int, catalogue: int) -> Floats:
    """Mean precision, recall and NDCG, and coverage. `liked` marks each list's possible hits."""
    rows, places = np.nonzero(lists >= 0)
    owners, items = liked.nonzero()
    wanted, size = np.bincount(owners, minlength=len(lists)), liked.shape[1]
    hits = np.isin(rows * size + lists[rows, places], owners.astype(np.int64) * size + items)
    gains = 1 / np.log2(np.arange(min(n, size)) + 2)
    found = np.bincount(rows, hits, len(lists))
    gained = np.bincount(rows, hits * gains[places], len(lists))
    ideal = np.cumsum(gains)[np.minimum(wanted, len(gains)) - 1]
    coverage = len(np.unique(lists[rows, places])) / catalogue
    return np.array([found.mean() / n, (found / wanted).mean(), (gained / ideal).mean(), coverage])


def score_lists(
    settings: TopN, predictor: RatingPredictor, training: TrainingSet, test: Rows, context: Context
) -> Arrays:
    """One fold's ranking metrics, as predictors by metrics, and how many users they are over."""
    ratings, matrix = training.ratings, training.matrix
    threshold = matrix.mean if settings.threshold is None else settings.threshold
    good = test[ratings.values[test] >= threshold]
    users = np.unique(ratings.users[good])
    if not len(users):
        return {"listed_users": np.array(0)}
    users = np.sort(np.random.RandomState(context.seed).permutation(users)[: settings.users])
    liked = sparse.csr_array((np.ones(len(good)), ratings.pairs(good)), matrix.shape)[users]
    rated = matrix.indicator()[users]

    def score(users: Integers, items: Integers) -> Floats:
        return predictor.estimate(users, items, context.jobs).values

    candidates = by_popularity(matrix, settings.min_ratings or usual_min_ratings(matrix))
    popular = by_popularity(matrix, 1)
    # No list of popular items can reach further down than this.
    reach = settings.n + matrix.user_counts[users].max()
    both = (
        top_items(score, users, rated, candidates, settings.n),
        top_items(None, users, rated, popular[:reach], settings.n),
    )
    scores = [list_scores(lists, liked, settings.n, len(popular)) for lists in both]
    return {"listed_users": np.array(len(users)), "ranking": np.array(scores)}


def describe_lists(settings: TopN, folds: list[Arrays]) -> Output:
    """The folds' metrics, each weighted by its number of users."""
    scored = [fold for fold in folds if fold["listed_users"]]
    if not scored:
        reason = "not scored, since no test rating reaches ranking.threshold"
        return Output(summary={"Ranking": reason} if folds else {})
    weights = [fold["listed_users"] for fold in scored]
    means = np.average([fold["ranking"] for fold in scored], axis=0, weights=weights)
    index = pd.MultiIndex.from_product([_PREDICTORS, _METRICS], names=["predictor", "metric"])
    table = index.to_frame().assign(value=means.ravel(), n=settings.n)
    summary = {
        f"Top {settings.n}, {predictor}": ", ".join(
            f"{metric} {value:.4f}" for metric, value in zip(_METRICS, values, strict=True)
        )
        for predictor, values in zip(_PREDICTORS, means, strict=True)
    }
    return Output({"ranking": table}, summary=summary)
