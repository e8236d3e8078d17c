"""A ratings model or a ranker fitted to one training set, with its tables and stored state."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, partial

from foldwise.core.arrays import Arrays, Rows, concatenated
from foldwise.core.conformal import STORED_ERRORS, HeldOutErrors
from foldwise.core.context import Context
from foldwise.core.error_scale import Bands
from foldwise.core.lazy import np
from foldwise.core.results import Output, State
from foldwise.ratings.inputs.feedback import Feedback
from foldwise.ratings.inputs.ids import IdIndex
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.ratings.lists.against_popular import uncertain_lead
from foldwise.ratings.lists.list_test import ListTest
from foldwise.ratings.lists.rating_order import RatingOrder
from foldwise.ratings.models.base import FALLBACKS, RatingPredictor
from foldwise.ratings.rankers.base import FittedRanker
from foldwise.ratings.recipe import RatingsRecipe
from foldwise.ratings.serving.ratings_recommender import RatingsRecommender
from foldwise.ratings.serving.recommender import Recommender, SavedData
from foldwise.ratings.tables import score_tables
from foldwise.targets.lists import Lists
from foldwise.task import Evaluation

_SAMPLE_USERS, _SAMPLE_ITEMS = 3, 5
"""The size of the sample in recommendations.csv: how many users, and how many items each."""


@dataclass(frozen=True)
class DatasetFacts:
    """The ids and the description of the whole dataset, which only the saved model needs."""

    columns: list[str]
    """The columns of user ids and of item ids."""
    users: IdIndex
    items: IdIndex
    description: Output
    has_test_file: bool

    def saved(self, training: TrainingRatings, min_ratings: int | None) -> SavedData:
        """The data to store with a model that was fitted to `training`."""
        ratings = training.ratings
        is_held_out = np.ones(len(ratings.values), bool)
        is_held_out[training.rows] = False
        held_out = ratings.pairs(np.flatnonzero(is_held_out))
        return SavedData(
            training.matrix, self.users, self.items, self.columns, held_out, min_ratings
        )


@dataclass(frozen=True)
class RatingsPipeline:
    facts: DatasetFacts
    recipe: RatingsRecipe
    predictor: RatingPredictor
    training: TrainingRatings
    context: Context
    # Before Python 3.12, `cached_property` would make the folds wait for one another.
    _kept: list[FittedRanker] = field(default_factory=list)

    def predict(self, rows: Rows) -> Arrays:
        pairs = self.training.ratings.pairs(rows)
        values, sources = self.predictor.estimate(*pairs, self.context.jobs)
        # Byte strings take a quarter of the memory of NumPy's Unicode, and give the same CSV.
        names = np.array([self.predictor.source, *FALLBACKS], dtype=bytes)
        return {"predicted": self.training.matrix.clipped(values), "source": names[sources]}

    def fold_diagnostics(self, test: Rows) -> Arrays:
        (users, items), matrix = self.training.ratings.pairs(test), self.training.matrix
        found = {
            "user_bin": score_tables.count_bin(matrix.user_counts)[users],
            "item_bin": score_tables.count_bin(matrix.item_counts)[items],
        }
        if target := self.recipe.lists:
            lists = ListTest.of(target, self.training, test, self.context.seed)
            found["list users"] = lists.users[lists.owners]
            order = self._ranker or RatingOrder(self.predictor, matrix)
            for name, own in (
                ("model", lists.run(order, self.recipe.min_ratings, self.context.jobs)),
                ("popular", lists.run(FittedRanker(Feedback.of(self.training, target)))),
            ):
                found |= {f"{name} {key}": column[lists.is_relevant] for key, column in own.items()}
        return found

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        ratings, output = self.training.ratings, self.facts.description | self.predictor.describe()
        if evaluation.folds:
            falls_back = not self.recipe.model.is_baseline
            output |= score_tables.describe_sources(
                ratings, evaluation, self.predictor.source, falls_back
            )
            output |= score_tables.describe_support(ratings, evaluation)
        if self.facts.has_test_file:
            output |= score_tables.describe_repeated_pairs(ratings, evaluation)
        if not (target := self.recipe.lists):
            return output
        if self._ranker:
            output |= self._ranker.describe()
        if evaluation.folds:
            found = concatenated(evaluation.fold_diagnostics)
            model, popular = (
                {key: found[f"{name} {key}"] for key in target.columns}
                for name in ("model", "popular")
            )
            source = self._ranker.model if self._ranker else self.recipe.model
            assert source is not None
            output |= score_tables.describe_lists(
                target, model, popular, source.name, not self._ranker
            )
            metric, users, size = target.metrics[0], found["list users"], evaluation.train_size
            output |= Output(findings=uncertain_lead(metric, model, popular, users, size))
        return output | _sample_lists(self._recommender(evaluation), context)

    def state(self, evaluation: Evaluation) -> State:
        return self._recommender(evaluation).state()

    @property
    def _ranker(self) -> FittedRanker | None:
        """The ranker for the lists, fitted on first use, since search trials make no lists."""
        model, target, context = self.recipe.ranker, self.recipe.lists, self.context
        if model and target and not self._kept:
            key = model, target, context.seed, context.splitter
            fit = partial(model.fit, self.training, target, context)
            self._kept.append(self.training.shared(key, fit))
        return self._kept[0] if self._kept else None

    def _recommender(self, evaluation: Evaluation) -> RatingsRecommender:
        at = evaluation.sample(STORED_ERRORS)
        predicted = evaluation.predictions["predicted"][at]
        errors = self.training.ratings.values[evaluation.rows[at]] - predicted
        tested = HeldOutErrors(predicted, errors, {None: Bands.of(predicted)})
        return RatingsRecommender(
            self.facts.saved(self.training, self.recipe.min_ratings),
            self._ranker,
            self.recipe.model,
            self.predictor,
            tested.interval(),
            by_rating=bool(self.recipe.lists and not self._ranker),
        )


@dataclass(frozen=True)
class ClicksPipeline:
    facts: DatasetFacts
    target: Lists
    min_ratings: int | None
    ranker: FittedRanker
    training: TrainingRatings
    context: Context

    def predict(self, rows: Rows) -> Arrays:
        test = ListTest.of(self.target, self.training, rows)
        return test.run(self.ranker, self.min_ratings, self.context.jobs)

    def fold_diagnostics(self, test: Rows) -> Arrays:
        return {}

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        return (
            self.facts.description
            | self.ranker.describe()
            | _sample_lists(self._recommender, context)
        )

    def state(self, evaluation: Evaluation) -> State:
        return self._recommender.state()

    @cached_property
    def _recommender(self) -> Recommender:
        return Recommender(self.facts.saved(self.training, self.min_ratings), self.ranker)


def _sample_lists(recommender: Recommender, context: Context) -> Output:
    """The lists of typical users: those at the quartiles of activity."""
    counts = recommender.data.matrix.user_counts
    known = np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :]
    users = np.unique(known[np.arange(1, _SAMPLE_USERS + 1) * len(known) // (_SAMPLE_USERS + 1)])
    table = recommender.lists(users, _SAMPLE_ITEMS, None, context.jobs, with_reasons=True)
    return Output({"recommendations": table} if len(table) else {})
