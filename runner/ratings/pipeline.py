"""A ratings model that is fitted to one training set, and describes and stores itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from runner.core.arrays import Arrays, Rows
from runner.core.conformal import ConformalInterval
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.results import Output, State
from runner.ratings import tables
from runner.ratings.ids import IdIndex
from runner.ratings.lists import describe_lists, score_lists, usual_min_ratings
from runner.ratings.models.base import SOURCES, RatingPredictor
from runner.ratings.models.bias import Bias
from runner.ratings.ranking import TopN
from runner.ratings.recommender import Recommender
from runner.ratings.training import TrainingSet
from runner.task import Evaluation

if TYPE_CHECKING:
    from runner.ratings.recipe import RatingsRecipe

_SAMPLE_USERS, _SAMPLE_ITEMS = 3, 5


@dataclass(frozen=True)
class DatasetFacts:
    """What only the saved model needs of the dataset."""

    columns: list[str]
    """The columns of user ids and of item ids."""
    users: IdIndex
    items: IdIndex
    description: Output
    has_test_file: bool


@dataclass(frozen=True)
class RatingsPipeline:
    facts: DatasetFacts
    recipe: RatingsRecipe
    predictor: RatingPredictor
    training: TrainingSet
    context: Context

    def predict(self, rows: Rows) -> Arrays:
        pairs = self.training.ratings.pairs(rows)
        values, sources = self.predictor.estimate(*pairs, self.context.jobs)
        # Bytes take a quarter of the memory of NumPy's text, and are written as the same words.
        names = np.array(SOURCES, dtype=bytes)
        return {"predicted": self.training.matrix.clipped(values), "source": names[sources]}

    def fold_diagnostics(self, test: Rows) -> Arrays:
        (users, items), matrix = self.training.ratings.pairs(test), self.training.matrix
        found = {
            "user_bin": tables.count_bin(matrix.user_counts)[users],
            "item_bin": tables.count_bin(matrix.item_counts)[items],
        }
        if isinstance(ranking := self.recipe.ranking, TopN):
            found |= score_lists(ranking, self.predictor, self.training, test, self.context)
        return found

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        ratings, output = self.training.ratings, self.facts.description | self.predictor.describe()
        if evaluation.folds:
            falls_back = self.recipe.model.name != Bias.name
            output |= tables.describe_sources(ratings, evaluation, falls_back)
            output |= tables.describe_support(ratings, evaluation)
        if self.facts.has_test_file:
            output |= tables.describe_twins(ratings, evaluation)
        if isinstance(self.recipe.ranking, TopN):
            output |= describe_lists(self.recipe.ranking, evaluation.fold_diagnostics)
            output |= _sample_lists(self._recommender(evaluation), context)
        return output

    def state(self, evaluation: Evaluation) -> State:
        return self._recommender(evaluation).state()

    def _recommender(self, evaluation: Evaluation) -> Recommender:
        ratings, matrix, ranking = self.training.ratings, self.training.matrix, self.recipe.ranking
        errors = evaluation.predictions["predicted"] - ratings.values[evaluation.rows]
        return Recommender(
            self.recipe.model,
            self.predictor,
            matrix,
            self.facts.users,
            self.facts.items,
            self.facts.columns,
            ratings.pairs(np.delete(np.arange(len(ratings.values)), evaluation.train)),
            (isinstance(ranking, TopN) and ranking.min_ratings) or usual_min_ratings(matrix),
            ConformalInterval.of(errors, evaluation.repeats),
        )


def _sample_lists(recommender: Recommender, context: Context) -> Output:
    known = np.flatnonzero(recommender.matrix.user_counts)
    users = np.sort(np.random.RandomState(context.seed).permutation(known)[:_SAMPLE_USERS])
    table = recommender.recommendations(users, _SAMPLE_ITEMS, recommender.min_ratings, context.jobs)
    return Output({"recommendations": table} if len(table) else {})
