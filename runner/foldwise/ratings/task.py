"""The two tasks on users and items: predicting ratings, and ranking items from clicks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, cast
from weakref import WeakValueDictionary

from foldwise.config.limits import Limits
from foldwise.config.settings import Columns
from foldwise.core.arrays import Arrays, Floats, Integers, Rows
from foldwise.core.context import Context
from foldwise.core.errors import needless
from foldwise.core.lazy import np, pa, pd
from foldwise.core.memo import Memo, fingerprint
from foldwise.core.results import State
from foldwise.data.cleaned import Cleaned
from foldwise.ratings.inputs.catalogue import Catalogue, read_catalogue
from foldwise.ratings.inputs.feedback import Feedback
from foldwise.ratings.inputs.ids import IdIndex
from foldwise.ratings.inputs.training import IndexedRatings, TrainingRatings, indexed
from foldwise.ratings.lists.list_test import ListTest
from foldwise.ratings.models.bias import Bias
from foldwise.ratings.pipeline import ClicksPipeline, DatasetFacts, RatingsPipeline
from foldwise.ratings.planning import Planner
from foldwise.ratings.rankers.base import FittedRanker
from foldwise.ratings.recipe import ClicksRecipe, RatingsRecipe
from foldwise.ratings.serving.ratings_recommender import RatingsRecommender
from foldwise.ratings.serving.recommender import Recommender
from foldwise.ratings.tables.data_tables import describe_ratings
from foldwise.targets.base import Target
from foldwise.targets.lists import Lists
from foldwise.task import Plan, Recipe

_LARGE_RATINGS = 5_000_000
"""From this many ratings, folds run one at a time, so only one training set is in memory."""
_CACHE_BYTES = 1 << 30
"""The most bytes that the cache of work shared between fits may hold."""


class _InUse(WeakValueDictionary[bytes, TrainingRatings]):
    """Weak references to the training sets in use, which may be too large for a `Memo`."""

    def __reduce__(self) -> tuple[type[_InUse], tuple[()]]:
        """Pickle as empty, so that a worker is not sent the training sets."""
        return _InUse, ()


class _UserItemTask:
    """The base of both tasks. It indexes the users and items, and makes the training sets."""

    scores_train: ClassVar[bool] = False

    def __init__(self, data: Cleaned, target: Target, limits: Limits, reserved: Columns) -> None:
        dataset, self.target, self.structure = data.dataset, target, data.structure
        if dataset.weight is not None and dataset.target is not None:
            raise needless("dataset.weight", "does not apply to a ratings task")
        columns = [str(dataset.user), str(dataset.item)]
        (users, user_ids), (items, item_ids) = (indexed(data.frame[c]) for c in columns)
        catalogue = read_catalogue(data.files[0], item_ids, limits) if data.files else Catalogue()
        shape, are_clicks = (len(user_ids) + 1, len(item_ids) + 1), dataset.target is None
        self.actual: Floats = (
            _clicks(data, users.astype(np.int64) * shape[1] + items, reserved)
            if are_clicks
            else data.frame[dataset.target].to_numpy()
        )
        self.weights: Floats | None = None
        self.extra_files: Sequence[State] = catalogue.files
        genres = catalogue.genre_flags(shape[1])
        self._ratings = IndexedRatings(users, items, self.actual, shape, genres, are_clicks)
        self._facts = DatasetFacts(
            columns,
            IdIndex(user_ids),
            IdIndex(item_ids, catalogue.titles),
            describe_ratings(self._ratings, catalogue),
            has_test_file=data.held_out is not None,
        )
        self._planner = Planner(
            self._ratings.counts,
            self._facts.users,
            self._facts.items,
            limits,
            len(users) >= _LARGE_RATINGS,
        )
        self._memo, self._in_use = Memo(_CACHE_BYTES), _InUse()
        self._fitted_before: set[bytes] = set()
        # Arrow would hold on to the buffers of reading, which the fits cannot use.
        pa.default_memory_pool().release_unused()

    def parallel_inside(self, recipe: Recipe) -> bool:
        return self._planner.sequential_folds

    def is_tiny(self, recipe: Recipe) -> bool:
        return False

    def leave_one_out(self, recipe: Recipe, context: Context) -> None:
        return None

    def _new_training(self, rows: Rows, context: Context) -> TrainingRatings:
        """Make a training set. Its work is cached across fits only if it will be fitted again."""
        key = fingerprint(rows)
        reused = context.refits or key in self._fitted_before
        self._fitted_before.add(key)
        # A single run has no use for a fold's work once that fold is done.
        memo = self._memo if reused else Memo(_CACHE_BYTES)
        self._in_use[key] = training = TrainingRatings(self._ratings, rows, key, memo, reused)
        return training

    def _training_in_use(self, rows: Rows) -> TrainingRatings:
        """The training set of the model just fitted to these rows, for its baseline to reuse."""
        key = fingerprint(rows)
        return self._in_use.get(key) or TrainingRatings(self._ratings, rows, key, self._memo)


class RatingsTask(_UserItemTask):
    """Predict ratings, and optionally score a top-n list for each user."""

    def plan(self, recipe: RatingsRecipe, rows: Rows, fits: int, context: Context) -> Plan:
        counts, remedy = self._ratings.counts, "use split=holdout or model=bias"
        per_fit = recipe.model.memory(counts)
        if recipe.ranker:
            per_fit += recipe.ranker.for_shape(counts).memory(counts)
            remedy += ", or skip the lists with ranking=none"
        return self._planner.plan(recipe, per_fit, fits, context.jobs, remedy)

    def fit(self, recipe: RatingsRecipe, rows: Rows, context: Context) -> RatingsPipeline:
        training = self._new_training(rows, context)
        predictor = recipe.model.fit(training, context)
        return RatingsPipeline(self._facts, recipe, predictor, training, context)

    def baseline(self, train: Rows, rows: Rows) -> Arrays:
        offsets = Bias().offsets(self._training_in_use(train))
        values = offsets.estimate(*self._ratings.pairs(rows)).values
        return {"predicted": offsets.matrix.clipped(values)}

    @staticmethod
    def restore(state: State, target: Target, trust: bool) -> RatingsRecommender:
        return RatingsRecommender.restore(state)


class ClicksTask(_UserItemTask):
    """Rank items for each user from implicit feedback."""

    @property
    def _lists(self) -> Lists:
        return cast(Lists, self.target)

    def plan(self, recipe: ClicksRecipe, rows: Rows, fits: int, context: Context) -> Plan:
        counts = self._ratings.counts
        per_fit = recipe.model.for_shape(counts).memory(counts)
        remedy = "use split=holdout, or model=implicit_als with few factors"
        return self._planner.plan(recipe, per_fit, fits, context.jobs, remedy)

    def fit(self, recipe: ClicksRecipe, rows: Rows, context: Context) -> ClicksPipeline:
        training, least = self._new_training(rows, context), recipe.top.min_ratings
        ranker = recipe.model.fit(training, self._lists, context)
        return ClicksPipeline(self._facts, self._lists, least, ranker, training, context)

    def baseline(self, train: Rows, rows: Rows) -> Arrays:
        training = self._training_in_use(train)
        popular = FittedRanker(Feedback.of(training, self._lists))
        return ListTest.of(self._lists, training, rows).run(popular)

    @staticmethod
    def restore(state: State, target: Target, trust: bool) -> Recommender:
        return Recommender.restore(state)


def _clicks(data: Cleaned, pairs: Integers, reserved: Columns) -> Floats:
    """The number of clicks that each row stands for.

    Under a random split, the first row of a user-item pair gets the clicks of all its repeats, so
    the pair cannot be in both training and test. Under a split by time, column or test file, each
    row keeps its own.
    """
    weight = data.dataset.weight
    clicks: Floats = np.ones(len(pairs)) if weight is None else data.frame[weight].to_numpy()
    ordered = np.sort(pairs)
    if reserved or data.held_out is not None or (ordered[1:] != ordered[:-1]).all():
        return clicks
    numbers = pd.factorize(pairs)[0]
    is_first = np.diff(np.maximum.accumulate(numbers), prepend=-1) > 0
    return np.where(is_first, np.bincount(numbers, clicks)[numbers], 0)
