"""Rating prediction as a task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar
from weakref import WeakValueDictionary

from runner.config.limits import Limits
from runner.core.arrays import Arrays, Floats, Rows
from runner.core.context import Context
from runner.core.errors import InputError
from runner.core.lazy import pa
from runner.core.memo import Memo, fingerprint
from runner.core.results import State
from runner.data.cleaned import Cleaned
from runner.ratings.catalogue import Catalogue, read_catalogue
from runner.ratings.ids import IdIndex
from runner.ratings.models.bias import Bias
from runner.ratings.pipeline import DatasetFacts, RatingsPipeline
from runner.ratings.recommender import Recommender
from runner.ratings.tables import describe_ratings
from runner.ratings.training import IndexedRatings, TrainingSet, indexed
from runner.targets.base import Target

if TYPE_CHECKING:
    from runner.ratings.recipe import RatingsRecipe

_LARGE = 5_000_000
"""From so many ratings, folds take turns, so that only one training set is in memory."""
_BUDGET = 1 << 30


class _InUse(WeakValueDictionary[bytes, TrainingSet]):
    """The training sets of live fits, which may be too large for a `Memo` to keep."""

    def __reduce__(self) -> tuple[type[_InUse], tuple[()]]:
        """Travel to a worker empty."""
        return _InUse, ()


class RatingsTask:
    scores_train: ClassVar[bool] = False

    def __init__(
        self, data: Cleaned, target: Target, limits: Limits, reserved: tuple[str, ...]
    ) -> None:
        self.target, dataset = target, data.dataset
        if dataset.weight is not None:
            raise InputError("dataset.weight does not apply to a ratings task. Remove it.")
        self.actual: Floats = data.frame[dataset.target].to_numpy()
        self.weights: Floats | None = None
        columns = [str(dataset.user), str(dataset.item)]
        (users, user_ids), (items, item_ids) = (indexed(data.frame[c]) for c in columns)
        catalogue = read_catalogue(data.files[0], item_ids, limits) if data.files else Catalogue()
        self.extra_files: Sequence[State] = catalogue.files
        shape = len(user_ids) + 1, len(item_ids) + 1
        genres = catalogue.genre_flags(shape[1])
        self._ratings = IndexedRatings(users, items, self.actual, shape, genres)
        self._facts = DatasetFacts(
            columns,
            IdIndex(user_ids),
            IdIndex(item_ids, catalogue.titles),
            describe_ratings(self._ratings, catalogue),
            has_test_file=data.held_out is not None,
        )
        self._memo, self._in_use = Memo(_BUDGET), _InUse()
        self._fitted_before: set[bytes] = set()
        # Arrow would hold on to the buffers of reading, which the fits cannot use.
        pa.default_memory_pool().release_unused()

    def plan(
        self, recipe: RatingsRecipe, rows: Rows, fits: int, context: Context
    ) -> Mapping[str, str]:
        users, items = self._facts.users.ids, self._facts.items.ids
        return {"Users": f"{len(users):,}", "Items": f"{len(items):,}"}

    def parallel_inside(self, recipe: RatingsRecipe) -> bool:
        return len(self.actual) >= _LARGE

    def fit(self, recipe: RatingsRecipe, rows: Rows, context: Context) -> RatingsPipeline:
        key = fingerprint(rows)
        reused = context.refits or key in self._fitted_before
        self._fitted_before.add(key)
        # A single run has no use for a fold's work once that fold is done.
        memo = self._memo if reused else Memo(_BUDGET)
        self._in_use[key] = training = TrainingSet(self._ratings, rows, key, memo, reused)
        predictor = recipe.model.fit(training, context)
        return RatingsPipeline(self._facts, recipe, predictor, training, context)

    def baseline(self, train: Rows, rows: Rows) -> Arrays:
        key = fingerprint(train)
        training = self._in_use.get(key) or TrainingSet(self._ratings, train, key, self._memo)
        offsets = Bias().offsets(training)
        values = offsets.estimate(*self._ratings.pairs(rows)).values
        return {"predicted": offsets.matrix.clipped(values)}

    def leave_one_out(self, recipe: RatingsRecipe, context: Context) -> None:
        return None

    @staticmethod
    def restore(state: State, target: Target, trust: bool) -> Recommender:
        return Recommender.restore(state)
