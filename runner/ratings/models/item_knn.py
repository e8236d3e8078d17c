"""Predicting from the most similar items, or from the most similar users."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from runner.config.settings import Count, NonNegative
from runner.core.arrays import Floats, Integers
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.memo import fingerprint
from runner.core.parallel import in_threads
from runner.core.results import State
from runner.ratings.matrix import Lines, Matrix
from runner.ratings.models.base import NEIGHBOURS, Estimates, Part, Scorer
from runner.ratings.models.bias import Offsets, WithOffsets
from runner.ratings.training import Training

if TYPE_CHECKING:
    from runner.ratings.kernels.neighbours import Measure

_KEPT_DEPTH = 256
_MOST_KEPT = 8_000_000
"""The most running means to keep for other values of k."""
_PAIRS_PER_PIECE = 100_000


class Knn(WithOffsets):
    between: ClassVar[Literal["items", "users"]]
    default_space: ClassVar[dict[str, Any]] = {
        "k": [5, 10, 20, 30, 40, 60, 80, 120, 200],
        "shrinkage": [0, 25, 100, 400, 1600],
    }

    k: Count = 40
    """The most neighbours behind one prediction."""
    similarity: Literal["pearson", "cosine", "adjusted_cosine", "pearson_baseline"] = (
        "pearson_baseline"
    )
    """How alike two items or users are, judged over the ratings that they have in common."""
    baseline: Literal["none", "mean", "bias"] = "bias"
    """What is taken from the neighbours' ratings before averaging, and added back after."""
    shrinkage: NonNegative = 100
    """A similarity over n co-raters is multiplied by (n - 1) / (n - 1 + shrinkage)."""
    min_support: Count = 2
    """With fewer co-raters than this, a similarity is 0."""

    def fit(self, training: Training, context: Context) -> Scorer:
        return Neighbours(self, self.offsets(training), training)

    def restore(self, matrix: Matrix, state: State) -> Scorer:
        return Neighbours(self, Offsets.restore(matrix, state))


class ItemKnn(Knn):
    """The weighted mean of the user's ratings of the most similar items."""

    name = "item_knn"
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
class Neighbours(Scorer):
    """Written for items. Between users the sides are swapped, so a "rater" is then an item."""

    model: Knn
    offsets: Offsets
    training: Training | None = None

    def estimate(self, users: Integers, items: Integers, jobs: int) -> Estimates:
        raters, targets = self._sides(users, items)
        deviations = self._deviations(raters, targets, jobs)
        per_rater, per_target = self._baseline
        fallback, found = self.offsets.estimate(users, items), ~np.isnan(deviations)
        return Estimates(
            np.where(found, per_rater[raters] + per_target[targets] + deviations, fallback.values),
            np.where(found, np.int8(NEIGHBOURS), fallback.sources),
        )

    def similarities(self, target: int) -> tuple[Floats, Integers]:
        """The similarity of one item to each item, 0 to itself, and their counts of co-raters."""
        from runner.ratings.kernels.neighbours import similarities

        found, co_raters = similarities(self._kept_measure, int(target), self._every)
        found[target] = 0
        return found, co_raters.astype(np.int64)

    def parts(self, user: int, item: int) -> list[Part]:
        rater, target = self._sides(user, item)
        found, co_raters = self.similarities(target)
        rated, ratings = self._lines[0].line(rater)
        nearest = np.argsort(-found[rated], kind="stable")[: self.model.k]
        nearest = nearest[found[rated[nearest]] > 0]
        if not nearest.size:
            return self.offsets.parts(user, item)
        others, ratings = rated[nearest], ratings[nearest]
        per_rater, per_target = self._baseline
        deviations = ratings - (per_rater[rater] + per_target[others])
        shares = found[others] / found[others].sum() * deviations
        baseline = {
            "none": [],
            "mean": [Part(f"{self.model.between[:-1]} mean", per_target[target])],
            "bias": self.offsets.parts(user, item),
        }[self.model.baseline]
        return baseline + [
            Part("neighbour", share, *self._sides(None, other), found[other], co_raters[other], r)
            for other, share, r in zip(others.tolist(), shares, ratings, strict=True)
        ]

    def state(self) -> State:
        return self.offsets.state()

    def _sides(self, of_user: Any, of_item: Any) -> tuple[Any, Any]:
        return (of_user, of_item) if self.model.between == "items" else (of_item, of_user)

    @property
    def _lines(self) -> tuple[Lines, Lines]:
        return self._sides(self.offsets.matrix.by_user, self.offsets.matrix.by_item)

    @property
    def _every(self) -> Integers:
        return np.arange(len(self._lines[1].counts), dtype=np.int32)

    def _shifts(self, kind: str) -> tuple[Floats, Floats]:
        """What a similarity or a baseline takes from each rating, per rater and per item."""
        if kind in ("bias", "pearson_baseline"):
            return self._sides(self.offsets.mean + self.offsets.users, self.offsets.items)
        by_rater, by_target = self._lines
        return (
            by_rater.means() if kind == "adjusted_cosine" else np.zeros(len(by_rater.counts)),
            by_target.means() if kind == "mean" else np.zeros(len(by_target.counts)),
        )

    @cached_property
    def _baseline(self) -> tuple[Floats, Floats]:
        return self._shifts(self.model.baseline)

    @cached_property
    def _kept_measure(self) -> Measure:
        """For questions about single items. A batch makes its own, and frees that memory after."""
        return self._measure()

    def _measure(self) -> Measure:
        from runner.ratings.kernels.neighbours import Measure

        model, (by_rater, by_target) = self.model, self._lines
        per_rater, per_target = self._shifts(model.similarity)
        return Measure(
            by_rater.shifted(per_rater, per_target),
            by_target.shifted(per_target, per_rater),
            recentre=model.similarity == "pearson",
            min_support=float(model.min_support),
            shrinkage=float(model.shrinkage),
            magnitude=max(map(abs, self.offsets.matrix.scale)),
        )

    def _deviations(self, raters: Integers, targets: Integers, jobs: int) -> Floats:
        """Where rows are fitted again and again, one deep list of neighbours serves every k."""
        k, training = min(self.model.k, len(self._lines[1].starts)), self.training
        depth = _KEPT_DEPTH
        while depth < k:
            depth *= 4
        widths = np.clip(self._lines[0].counts, 1, depth)[raters]
        if training is None or not training.reused or widths.sum() > _MOST_KEPT:
            return self._running_means(raters, targets, k, np.ones_like(widths), jobs).at(k)
        key = replace(self.model, k=depth), fingerprint(raters), fingerprint(targets)
        deep = partial(self._running_means, raters, targets, depth, widths, jobs)
        return training.shared(key, deep).at(k)

    def _running_means(
        self, raters: Integers, targets: Integers, depth: int, widths: Integers, jobs: int
    ) -> RunningMeans:
        from runner.ratings.kernels.neighbours import running_means

        measure, every = self._measure(), self._every
        alike = (self.model.similarity, self.model.baseline) == ("pearson_baseline", "bias")
        deviations = (measure.by_user if alike else self._lines[0].shifted(*self._baseline)).values
        order = np.argsort(targets, kind="stable")
        raters, targets = raters[order].astype(np.int32), targets[order].astype(np.int32)
        starts = np.concatenate([[0], np.cumsum(widths[order])])
        means = np.empty(starts[-1])

        def fill(span: tuple[int, int]) -> None:
            pairs = raters[slice(*span)], targets[slice(*span)]
            running_means(measure, deviations, *pairs, every, depth, starts[span[0] :], means)

        # Pieces end where an item does, so that no item's similarities are computed twice.
        step = min(_PAIRS_PER_PIECE, len(order) // (4 * jobs) + 1)
        cuts = np.unique(np.searchsorted(targets, targets[::step])).tolist()
        list(in_threads(fill, pairwise([*cuts, len(order)]), jobs))
        first = np.empty_like(order)
        first[order] = starts[:-1]
        return RunningMeans(means, first, first + widths - 1)
