"""The saved model of a ratings run: a recommender that also predicts ratings."""

from __future__ import annotations

import logging
from dataclasses import dataclass

from foldwise.config.building import build, dump, key_types
from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.conformal import ConformalInterval
from foldwise.core.context import Context
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Note, note_column
from foldwise.core.parallel import single_threaded_blas
from foldwise.core.results import State
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.ratings.lists.list_test import ListOrder
from foldwise.ratings.lists.rating_order import RatingOrder
from foldwise.ratings.models.base import BIAS, MEAN, RatingPredictor, RatingsModel, Summand
from foldwise.ratings.models.item_knn import FittedKnn, ItemKnn
from foldwise.ratings.rankers.auto_ranker import AutoRanker
from foldwise.ratings.rankers.base import FittedRanker
from foldwise.ratings.serving.recommender import Recommender, SavedData
from foldwise.targets.lists import Lists

log = logging.getLogger(__name__)


@dataclass
class RatingsRecommender(Recommender):
    model: RatingsModel
    predictor: RatingPredictor
    interval: ConformalInterval
    by_rating: bool
    """Whether the predicted rating orders the lists."""

    counted_as, shared_as = "rating", "co_raters"

    def ranker(self, jobs: int) -> FittedRanker:
        """The stored ranker or, if the run fitted none, one that is fitted now."""
        if self.fitted_ranker is None:
            training = TrainingRatings.of(self.data.matrix)
            with single_threaded_blas():
                self.fitted_ranker = AutoRanker().fit(training, Lists(), Context(jobs=jobs))
        return self.fitted_ranker

    def order(self, jobs: int) -> ListOrder:
        if self.by_rating:
            return RatingOrder(self.predictor, self.data.matrix)
        return self.ranker(jobs)

    def predict(self, frame: pd.DataFrame, level: float) -> tuple[Arrays, list[Note]]:
        """The rating of each row's user and item, with an interval and notes on fallbacks."""
        (users, items), clipped = self.data.pairs(frame), self.data.matrix.clipped
        values, sources = self.predictor.estimate(users, items)
        predicted = clipped(values)
        margins = self.interval.margins(predicted, level)
        notes = self._notes(users, items, sources)
        notes.append(self.interval.why_empty(np.flatnonzero(np.isnan(margins)), level))
        lower, upper = clipped(predicted - margins), clipped(predicted + margins)
        return {"predicted": predicted, "lower": lower, "upper": upper}, notes

    def explain(self, user: object, item: object, jobs: int) -> pd.DataFrame:
        """Decompose one predicted rating into additive parts. `attrs["predicted"]` is their sum."""
        user_index, item_index = self.data.users.index(user), self.data.items.find_item(item)
        pair = np.array([user_index]), np.array([item_index])
        values, sources = self.predictor.estimate(*pair)
        predicted = float(self.data.matrix.clipped(values)[0])
        summands = self.predictor.summands(user_index, item_index)
        if not np.isclose(predicted, values[0], rtol=1e-12, atol=0):
            summands.append(Summand("clipping to the scale", predicted - values[0]))
        if note := note_column(self._notes(*pair, sources), 1)[0]:
            log.warning("Note: %s.", note)
        table = self._summand_table(summands)
        table.attrs = {"item": self.data.items.shown(item_index), "predicted": predicted}
        table.attrs["has_ranker"] = not self.by_rating and self.fitted_ranker is not None
        return table

    def state(self) -> State:
        return super().state() | {
            "model": dump(self.model),
            "fit": self.predictor.state(),
            "interval": self.interval.state(),
            "by_rating": self.by_rating,
        }

    @classmethod
    def restore(cls, state: State) -> RatingsRecommender:
        data, model = SavedData.restore(state), build(RatingsModel, state["model"], "model")
        predictor = model.restore(data.matrix, state["fit"])
        interval = ConformalInterval.restore(state["interval"])
        ranker = FittedRanker.restore(data.matrix, state["ranker"]) if state["ranker"] else None
        return cls(data, ranker, model, predictor, interval, state["by_rating"])

    def _similarities(self, item: int) -> tuple[Floats, Integers]:
        knn = ItemKnn(**{k: v for k, v in dump(self.model).items() if k in key_types(ItemKnn)})
        return FittedKnn(knn, knn.fit_offsets(self.data.matrix)).similarities(item)

    def _ratings(self, users: Integers, items: Integers, jobs: int) -> Arrays:
        values = self.predictor.estimate(users, items, jobs).values
        return {"predicted": self.data.matrix.clipped(values)}

    def _notes(self, users: Integers, items: Integers, sources: Integers) -> list[Note]:
        """Notes on the pairs that fell back or were trained on. Each gets only its first reason."""
        matrix, fallback = self.data.matrix, ", so this is the bias model's prediction"
        no_neighbours = (sources == BIAS) & (not self.model.is_baseline)
        cases = [
            ("trained_on", matrix.has(users, items), "the model was trained on this very rating"),
            ("unknown_pair", sources == MEAN, "unknown user and item, so this is the global mean"),
            ("unknown_user", matrix.user_counts[users] == 0, "unknown user" + fallback),
            ("unknown_item", matrix.item_counts[items] == 0, "unknown item" + fallback),
            ("no_neighbours", no_neighbours, "no neighbours" + fallback),
        ]
        first = np.select([rows for _, rows, _ in cases], range(len(cases)), -1)
        return [Note(kind, first == number, text) for number, (kind, _, text) in enumerate(cases)]
