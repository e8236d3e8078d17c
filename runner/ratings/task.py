"""Rating prediction as a task."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakValueDictionary

from runner.config.limits import Limits
from runner.core.arrays import Arrays, Floats, Rows
from runner.core.conformal import ConformalInterval
from runner.core.context import Context
from runner.core.errors import InputError
from runner.core.lazy import np, pa
from runner.core.memo import Memo, fingerprint
from runner.core.results import Output, State
from runner.data.cleaned import Cleaned
from runner.ratings import tables
from runner.ratings.catalogue import Catalogue, read_catalogue
from runner.ratings.lists import describe_lists, review_lists, usual_min_ratings
from runner.ratings.models.base import SOURCES, Scorer
from runner.ratings.models.bias import Bias
from runner.ratings.names import Names
from runner.ratings.ranking import TopN
from runner.ratings.recommender import Recommender
from runner.ratings.training import Ratings, Training, indexed
from runner.targets.base import Target
from runner.targets.number import Number
from runner.task import Evaluation

if TYPE_CHECKING:
    from runner.ratings.recipe import RatingsRecipe

_LARGE = 5_000_000
"""From so many ratings, folds take turns, so that only one training set is in memory."""
_BUDGET = 1 << 30
_SAMPLE_USERS, _SAMPLE_ITEMS = 3, 5


@dataclass(frozen=True)
class FittedRatings:
    task: RatingsTask
    recipe: RatingsRecipe
    scorer: Scorer
    training: Training
    context: Context

    def predict(self, rows: Rows) -> Arrays:
        ratings = self.training.ratings
        pairs = ratings.users[rows], ratings.items[rows]
        values, sources = self.scorer.estimate(*pairs, self.context.jobs)
        # Bytes take a quarter of the memory of NumPy's text, and are written as the same words.
        names = np.array(SOURCES, dtype=bytes)
        return {"predicted": self.training.matrix.clipped(values), "source": names[sources]}

    def fold_diagnostics(self, test: Rows) -> Arrays:
        ratings, matrix = self.training.ratings, self.training.matrix
        facts = {
            "user_band": tables.band(matrix.user_counts)[ratings.users[test]],
            "item_band": tables.band(matrix.item_counts)[ratings.items[test]],
        }
        if not isinstance(self.recipe.ranking, TopN):
            return facts
        return facts | review_lists(
            self.recipe.ranking, self.scorer, self.training, test, self.context
        )

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        return self.task.describe(self.recipe, self, evaluation, context)

    def state(self, evaluation: Evaluation) -> State:
        return self.task.recommender(self.recipe, self, evaluation).state()


class _InUse(WeakValueDictionary[bytes, Training]):
    """The training sets of live fits, which may be too large for a `Memo` to keep."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to a worker empty."""
        return _InUse, ()


class RatingsTask:
    scores_train: ClassVar[bool] = False
    target: Target = Number()

    def __init__(self, data: Cleaned, limits: Limits, reserved: tuple[str, ...]) -> None:
        dataset = data.dataset
        if dataset.weight is not None:
            raise InputError("dataset.weight does not apply to a ratings task. Remove it.")
        self.actual: Floats = data.frame[dataset.target].to_numpy()
        self._columns = [str(dataset.user), str(dataset.item)]
        (users, user_ids), (items, item_ids) = (indexed(data.frame[c]) for c in self._columns)
        catalogue = read_catalogue(data.files[0], item_ids, limits) if data.files else Catalogue()
        # Genres can move a score, so resuming and reproducing must check these files too.
        data.files.extend(catalogue.files)
        shape = len(user_ids) + 1, len(item_ids) + 1
        self._ratings = Ratings(users, items, self.actual, shape, catalogue.genre_flags(shape[1]))
        self._users, self._items = Names(user_ids), Names(item_ids, catalogue.titles)
        self._described = tables.describe_ratings(self._ratings, catalogue)
        self._has_test_file = data.held_out is not None
        self._memo, self._in_use = Memo(_BUDGET), _InUse()
        # Arrow would hold on to the buffers of reading, which the fits cannot use.
        pa.default_memory_pool().release_unused()

    def plan(
        self, recipe: RatingsRecipe, rows: Rows, fits: int, context: Context
    ) -> Mapping[str, str]:
        return {"Users": f"{len(self._users.ids):,}", "Items": f"{len(self._items.ids):,}"}

    def parallel_inside(self, recipe: RatingsRecipe) -> bool:
        return len(self.actual) >= _LARGE

    def fit(self, recipe: RatingsRecipe, rows: Rows, context: Context) -> FittedRatings:
        key, mark = fingerprint(rows), object()
        reused = context.refits or self._memo.get(key, lambda: mark) is not mark
        # A single run has no use for a fold's work once that fold is done.
        memo = self._memo if reused else Memo(_BUDGET)
        self._in_use[key] = training = Training(self._ratings, rows, key, memo, reused)
        return FittedRatings(self, recipe, recipe.model.fit(training, context), training, context)

    def baseline(self, train: Rows, rows: Rows) -> Arrays:
        key = fingerprint(train)
        training = self._in_use.get(key) or Training(self._ratings, train, key, self._memo)
        offsets = Bias().offsets(training)
        values = offsets.estimate(self._ratings.users[rows], self._ratings.items[rows]).values
        return {"predicted": offsets.matrix.clipped(values)}

    def leave_one_out(self, recipe: RatingsRecipe, context: Context) -> None:
        return None

    def describe(
        self, recipe: RatingsRecipe, fitted: FittedRatings, evaluation: Evaluation, context: Context
    ) -> Output:
        output = self._described | fitted.scorer.describe()
        output |= tables.describe_errors(self._ratings, evaluation, recipe.model.name != Bias.name)
        if self._has_test_file:
            output |= tables.describe_twins(self._ratings, evaluation)
        if isinstance(recipe.ranking, TopN):
            output |= describe_lists(recipe.ranking, evaluation.fold_diagnostics)
            output |= _samples(self.recommender(recipe, fitted, evaluation), context)
        return output

    @staticmethod
    def restore(state: State, target: Target, trust: bool) -> Recommender:
        return Recommender.restore(state)

    def recommender(
        self, recipe: RatingsRecipe, fitted: FittedRatings, evaluation: Evaluation
    ) -> Recommender:
        ratings, matrix = self._ratings, fitted.training.matrix
        held_out = np.ones(len(self.actual), bool)
        held_out[evaluation.train] = False
        errors = evaluation.predictions["predicted"] - self.actual[evaluation.rows]
        chosen = recipe.ranking.min_ratings if isinstance(recipe.ranking, TopN) else None
        return Recommender(
            recipe.model,
            fitted.scorer,
            matrix,
            self._users,
            self._items,
            self._columns,
            (ratings.users[held_out], ratings.items[held_out]),
            chosen or usual_min_ratings(matrix),
            ConformalInterval.of(errors, evaluation.repeats),
        )


def _samples(recommender: Recommender, context: Context) -> Output:
    known = np.flatnonzero(recommender.matrix.user_counts)
    users = np.sort(np.random.RandomState(context.seed).permutation(known)[:_SAMPLE_USERS])
    table = recommender.recommendations(users, _SAMPLE_ITEMS, recommender.min_ratings, context.jobs)
    return Output({"recommendations": table} if len(table) else {})
