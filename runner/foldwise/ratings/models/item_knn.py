"""Predicting from the most similar items, or from the most similar users."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar, Literal, TypeVar

from foldwise.config.settings import Count, NonNegative
from foldwise.core.arrays import Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.memo import fingerprint
from foldwise.core.parallel import in_threads
from foldwise.core.results import State
from foldwise.ratings.inputs.matrix import RatingCounts, RatingMatrix, SparseRows
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.ratings.models.base import NEIGHBOUR, Offsets, RatingPredictor, Summand
from foldwise.ratings.models.bias import WithOffsets

if TYPE_CHECKING:
    from foldwise.ratings.kernels.neighbours import SimilarityInputs

T = TypeVar("T")
Similarity = Literal["pearson", "pearson_overall", "cosine", "adjusted_cosine", "pearson_baseline"]

_CACHED_NEIGHBOURS = 256
"""In a search, means are cached for up to this many neighbours, which covers every k in the default
search space."""
_MAX_CACHED_MEANS = 8_000_000
"""The most running means to cache for other values of k, which is 64 MB."""
_PAIRS_PER_CHUNK = 100_000
"""About the most pairs in one thread's chunk of work."""


class Knn(WithOffsets):
    """The settings that `item_knn`, `user_knn` and `blend` share."""

    between: ClassVar[Literal["items", "users"]]
    default_space: ClassVar[dict[str, object]] = {
        "k": [5, 10, 20, 30, 40, 60, 80, 120, 200],
        "shrinkage": [0, 25, 100, 400, 1600],
    }

    k: Count = 40
    """The most neighbours behind one prediction."""
    similarity: Similarity = "pearson_baseline"
    """How alike two items or users are, judged over the ratings that they have in common."""
    baseline: Literal["none", "mean", "bias"] = "bias"
    """What is taken from the neighbours' ratings before averaging, and added back after."""
    shrinkage: NonNegative = 100
    """A similarity over n co-raters is multiplied by (n - 1) / (n - 1 + shrinkage)."""
    min_support: Count = 2
    """With fewer co-raters than this, a similarity is 0."""

    def fit(self, training: TrainingRatings, context: Context) -> RatingPredictor:
        return FittedKnn(self, self.offsets(training), training)

    def memory(self, counts: RatingCounts) -> float:
        return super().memory(counts) + 30 * counts.size

    def restore(self, matrix: RatingMatrix, state: State) -> RatingPredictor:
        return FittedKnn(self, Offsets.restore(matrix, state))


class ItemKnn(Knn):
    """The weighted mean of the user's ratings of the most similar items."""

    name = "item_knn"
    meaning = "how the same user rated similar items"
    between = "items"


@dataclass(frozen=True)
class RunningMeans:
    """Each pair's mean deviation over its first 1, 2, ... neighbours, or NaN if it has none."""

    means: Floats
    first: Integers
    last: Integers

    @property
    def nbytes(self) -> int:
        return self.means.nbytes + self.first.nbytes + self.last.nbytes

    def at(self, k: int) -> Floats:
        return self.means[np.minimum(self.first + (k - 1), self.last)]


@dataclass(frozen=True)
class FittedKnn(RatingPredictor):
    """A fitted neighbour model, written for `item_knn`: a rater is a user, and a target an item.

    For `user_knn` the two sides are swapped.
    """

    source = "neighbours"
    model: Knn
    offsets: Offsets
    training: TrainingRatings | None = None

    def own_estimates(self, users: Integers, items: Integers, jobs: int) -> Floats:
        raters, targets = self._sides(users, items)
        per_rater, per_target = self._baseline
        baselines: Floats = per_rater[raters] + per_target[targets]
        return baselines + self._deviations(raters, targets, jobs)

    def similarities(self, target: int) -> tuple[Floats, Integers]:
        """The similarity of one item to each item, 0 to itself, and their counts of co-raters."""
        from foldwise.ratings.kernels.neighbours import similarities

        found, co_raters = similarities(self._cached_inputs, int(target))
        found[target] = 0
        return found, co_raters.astype(np.int64)

    def summands(self, user: int, item: int) -> list[Summand]:
        rater, target = self._sides(user, item)
        found, co_raters = self.similarities(target)
        rated, ratings = self._rows[0].row(rater)
        nearest = np.argsort(-found[rated], kind="stable")[: self.model.k]
        nearest = nearest[found[rated[nearest]] > 0]
        if not nearest.size:
            return self.offsets.summands(user, item)
        others, ratings = rated[nearest], ratings[nearest]
        per_rater, per_target = self._baseline
        deviations = ratings - (per_rater[rater] + per_target[others])
        shares = found[others] / found[others].sum() * deviations
        baseline = {
            "none": [],
            "mean": [Summand(f"{self.model.between[:-1]} mean", per_target[target])],
            "bias": self.offsets.summands(user, item),
        }[self.model.baseline]
        return baseline + [
            Summand(NEIGHBOUR, share, *self._sides(None, other), found[other], co_raters[other], r)
            for other, share, r in zip(others.tolist(), shares, ratings, strict=True)
        ]

    def state(self) -> State:
        return self.offsets.state()

    def _sides(self, of_user: T, of_item: T) -> tuple[T, T]:
        """Order a user's value and an item's value as (rater, target)."""
        return (of_user, of_item) if self.model.between == "items" else (of_item, of_user)

    @property
    def _rows(self) -> tuple[SparseRows, SparseRows]:
        return self._sides(self.offsets.matrix.by_user, self.offsets.matrix.by_item)

    def _shifts(self, kind: str) -> tuple[Floats, Floats]:
        """The centring that a similarity or a baseline subtracts, per rater and per target."""
        if kind in ("bias", "pearson_baseline"):
            return self._sides(self.offsets.mean + self.offsets.users, self.offsets.items)
        by_rater, by_target = self._rows
        return (
            by_rater.means() if kind == "adjusted_cosine" else np.zeros(len(by_rater.counts)),
            by_target.means()
            if kind in ("mean", "pearson_overall")
            else np.zeros(len(by_target.counts)),
        )

    @cached_property
    def _baseline(self) -> tuple[Floats, Floats]:
        return self._shifts(self.model.baseline)

    @cached_property
    def _cached_inputs(self) -> SimilarityInputs:
        """The inputs for single-item queries. A batch builds its own, to free the memory after."""
        return self._similarity_inputs()

    def _similarity_inputs(self) -> SimilarityInputs:
        from foldwise.ratings.kernels.neighbours import SimilarityInputs

        model, (by_rater, by_target) = self.model, self._rows
        per_rater, per_target = self._shifts(model.similarity)
        return SimilarityInputs(
            by_rater.shifted(per_rater, per_target),
            by_target.shifted(per_target, per_rater),
            recentre=model.similarity == "pearson",
            min_support=float(model.min_support),
            shrinkage=float(model.shrinkage),
            magnitude=max(map(abs, self.offsets.matrix.scale)),
        )

    def _deviations(self, raters: Integers, targets: Integers, jobs: int) -> Floats:
        """Each pair's weighted mean deviation. In a search, one pass serves every value of k."""
        k, training = min(self.model.k, len(self._rows[1].starts)), self.training
        depth = _CACHED_NEIGHBOURS
        while depth < k:
            depth *= 4
        widths = np.clip(self._rows[0].counts, 1, depth)[raters]
        if training is None or not training.reused or widths.sum() > _MAX_CACHED_MEANS:
            return self._running_means(raters, targets, k, np.ones_like(widths), jobs).at(k)
        key = replace(self.model, k=depth), fingerprint(raters), fingerprint(targets)
        deep = partial(self._running_means, raters, targets, depth, widths, jobs)
        return training.shared(key, deep).at(k)

    def _running_means(
        self, raters: Integers, targets: Integers, depth: int, widths: Integers, jobs: int
    ) -> RunningMeans:
        from foldwise.ratings.kernels.neighbours import running_means

        inputs = self._similarity_inputs()
        alike = (self.model.similarity, self.model.baseline) == ("pearson_baseline", "bias")
        deviations = (inputs.by_user if alike else self._rows[0].shifted(*self._baseline)).values
        order = np.argsort(targets, kind="stable")
        raters, targets = raters[order].astype(np.int32), targets[order].astype(np.int32)
        starts = np.concatenate([[0], np.cumsum(widths[order])])
        means = np.empty(starts[-1])

        def fill(span: tuple[int, int]) -> None:
            pairs = raters[slice(*span)], targets[slice(*span)]
            running_means(inputs, deviations, *pairs, depth, starts[span[0] :], means)

        # Pieces end where an item does, so that no item's similarities are computed twice.
        step = min(_PAIRS_PER_CHUNK, len(order) // (4 * jobs) + 1)
        cuts = np.unique(np.searchsorted(targets, targets[::step])).tolist()
        list(in_threads(fill, pairwise([*cuts, len(order)]), jobs))
        first = np.empty_like(order)
        first[order] = starts[:-1]
        return RunningMeans(means, first, first + widths - 1)
