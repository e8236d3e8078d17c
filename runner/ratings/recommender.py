"""The saved model: predictions, recommendations, neighbours and explanations, without the data."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from runner.config.building import build, dump, key_types
from runner.core.arrays import Arrays, Floats, Integers
from runner.core.conformal import ConformalInterval
from runner.core.errors import InputError
from runner.core.lazy import np, pd, sparse
from runner.core.messages import Note, note_column
from runner.core.results import State
from runner.core.wording import counted
from runner.ratings.ids import IdIndex
from runner.ratings.lists import by_popularity, top_items
from runner.ratings.matrix import RatingMatrix
from runner.ratings.models.base import BIAS, MEAN, RatingPredictor, RatingsModel, Summand
from runner.ratings.models.item_knn import FittedKnn, ItemKnn

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recommender:
    model: RatingsModel
    predictor: RatingPredictor
    matrix: RatingMatrix
    users: IdIndex
    items: IdIndex
    columns: list[str]
    """The columns of user ids and of item ids."""
    held_out: tuple[Integers, Integers]
    """The pairs that were rated but not trained on."""
    min_ratings: int
    interval: ConformalInterval

    def predict(self, frame: pd.DataFrame, level: float) -> tuple[Arrays, list[Note]]:
        """The rating of each row's user and item, with an interval and notes on fallbacks."""
        users = self.users.indices(frame[self.columns[0]])
        items = self.items.indices(frame[self.columns[1]])
        values, sources = self.predictor.estimate(users, items)
        predicted = self.matrix.clipped(values)
        margins = self.interval.margins(predicted, level)
        notes = self._notes(users, items, sources)
        notes.append(self.interval.why_empty(np.flatnonzero(np.isnan(margins)), level))
        lower, upper = (self.matrix.clipped(predicted + sign * margins) for sign in (-1, 1))
        return {"predicted": predicted, "lower": lower, "upper": upper}, notes

    def recommend(self, user: object, n: int, min_ratings: int | None, jobs: int) -> pd.DataFrame:
        """One user's list."""
        least = self.min_ratings if min_ratings is None else min_ratings
        _check_positive(n=n, min_ratings=least)
        index = self.users.index(user)
        if not self.matrix.user_counts[index]:
            log.warning("User %r has no training ratings, so these are the most rated items.", user)
        table = self.recommendations(np.array([index]), n, least, jobs).drop(columns="user")
        if len(table) < n:
            fix = " Lower --min-ratings for more." if least > 1 else ""
            found, needed = counted(len(table), "item"), counted(least, "rating")
            log.warning(
                "Found %s with at least %s that the user has not rated.%s", found, needed, fix
            )
        return table

    def recommendations(self, users: Integers, n: int, min_ratings: int, jobs: int) -> pd.DataFrame:
        """The lists of several users. An unknown one's is in order of popularity."""
        matrix = self.matrix

        def score(users: Integers, items: Integers) -> Floats:
            known = matrix.user_counts[users] > 0
            return np.where(known, self.predictor.estimate(users, items, jobs).values, 0)

        held_out = sparse.csr_array((np.ones(len(self.held_out[0])), self.held_out), matrix.shape)
        rated = matrix.indicator()[users] + held_out[users]
        lists = top_items(score, users, rated, by_popularity(matrix, min_ratings), n)
        rows, places = np.nonzero(lists >= 0)
        users, items = users[rows], lists[rows, places]
        table = {
            "user": _texts(self.users.ids, users),
            "rank": places + 1,
            **self._named(items),
            "predicted": matrix.clipped(self.predictor.estimate(users, items, jobs).values),
            "ratings": matrix.item_counts[items],
            "reason": pd.array(list(map(self._reason, users, items)), dtype="str"),
        }
        return pd.DataFrame(table)

    def similar(self, item: object, n: int) -> pd.DataFrame:
        """The nearest neighbours of one item."""
        _check_positive(n=n)
        index = self.items.find_item(item)
        settings = {key: v for key, v in dump(self.model).items() if key in key_types(ItemKnn)}
        knn = ItemKnn(**settings)
        neighbours = FittedKnn(knn, knn.fit_offsets(self.matrix))
        found, co_raters = neighbours.similarities(index)
        nearest = np.argsort(-found, kind="stable")[: min(n, int((found > 0).sum()))]
        if not nearest.size:
            ratings = counted(int(self.matrix.item_counts[index]), "rating")
            log.warning("No item is similar to %s, which has %s.", self.items.shown(index), ratings)
        table = pd.DataFrame({"rank": np.arange(1, len(nearest) + 1), **self._named(nearest)})
        table = table.assign(similarity=found[nearest], co_raters=co_raters[nearest])
        table.attrs["item"] = self.items.shown(index)
        return table

    def explain(self, user: object, item: object) -> pd.DataFrame:
        """The contributions add up to the prediction, which is also in `attrs["predicted"]`."""
        user_index, item_index = self.users.index(user), self.items.find_item(item)
        pair = np.array([user_index]), np.array([item_index])
        values, sources = self.predictor.estimate(*pair, 1)
        predicted = self.matrix.clipped(values)[0]
        parts = self.predictor.summands(user_index, item_index)
        if not np.isclose(predicted, values[0], rtol=1e-12, atol=0):
            parts.append(Summand("clipping to the scale", predicted - values[0]))
        if note := note_column(self._notes(*pair, sources), 1)[0]:
            log.warning("Note: %s.", note)
        table = pd.DataFrame(
            {
                "part": [part.name for part in parts],
                "user": _texts(self.users.ids, [part.user_index for part in parts]),
                **self._named([part.item_index for part in parts]),
                "similarity": np.array([part.similarity for part in parts], float),
                "co_raters": pd.array([part.co_raters for part in parts], dtype="Int64"),
                "rating": np.array([part.rating for part in parts], float),
                "contribution": [part.amount for part in parts],
            }
        )
        table.attrs = {"item": self.items.shown(item_index), "predicted": float(predicted)}
        return table

    def state(self) -> State:
        return {
            "model": dump(self.model),
            "fit": self.predictor.state(),
            "matrix": self.matrix.state(),
            "user_ids": self.users.ids,
            "item_ids": self.items.ids,
            "titles": self.items.titles,
            "columns": self.columns,
            "held_out": {"users": self.held_out[0], "items": self.held_out[1]},
            "min_ratings": self.min_ratings,
            "errors": self.interval.errors,
        }

    @classmethod
    def restore(cls, state: State) -> Recommender:
        model = build(RatingsModel, state["model"], "model")
        matrix = RatingMatrix.restore(state["matrix"])
        if matrix.shape != (len(state["user_ids"]) + 1, len(state["item_ids"]) + 1):
            raise ValueError("The ids do not match the ratings.")
        return cls(
            model,
            model.restore(matrix, state["fit"]),
            matrix,
            IdIndex(state["user_ids"]),
            IdIndex(state["item_ids"], state["titles"]),
            state["columns"],
            (state["held_out"]["users"], state["held_out"]["items"]),
            state["min_ratings"],
            ConformalInterval(state["errors"]),
        )

    def _named(self, items: Sequence[int | None] | Integers) -> dict[str, object]:
        return {"item": _texts(self.items.ids, items), "title": _texts(self.items.titles, items)}

    def _notes(self, users: Integers, items: Integers, sources: Integers) -> list[Note]:
        """Why a pair fell back or is no true prediction. Each gets only the first reason."""
        no_user, no_item = self.matrix.user_counts[users] == 0, self.matrix.item_counts[items] == 0
        no_neighbours = (sources == BIAS) & (self.model.name != "bias")
        trained_on = self.matrix.indicator()[users, items] > 0
        fallback = ", so this is the bias model's prediction"
        cases = [
            ("trained_on", trained_on, "the model was trained on this very rating"),
            ("unknown_pair", sources == MEAN, "unknown user and item, so this is the global mean"),
            ("unknown_user", no_user, "unknown user" + fallback),
            ("unknown_item", no_item, "unknown item" + fallback),
            ("no_neighbours", no_neighbours, "no neighbours" + fallback),
        ]
        first = np.select([rows for _, rows, _ in cases], range(len(cases)), -1)
        return [Note(kind, first == number, text) for number, (kind, _, text) in enumerate(cases)]

    def _reason(self, user: int, item: int) -> str:
        if not self.matrix.user_counts[user]:
            return "popular; nothing is known of the user"
        parts = self.predictor.summands(user, item)
        liked = [p for p in parts if p.name == "neighbour" and p.amount > 0]
        if not liked:
            ratings = self.matrix.by_item.row(item)[1]
            return f"rated {ratings.mean():.2f} on average by {counted(len(ratings), 'user')}"
        best = max(liked, key=lambda part: part.amount)
        if best.item_index is None:
            return f"a similar user rated it {best.rating:g}"
        return f"like {self.items.shown(best.item_index)}, which the user rated {best.rating:g}"


def _texts(texts: list[str], indices: Iterable[int | None]) -> object:
    """With a gap for an index that is None or has no text."""
    found = [texts[at] or None if at is not None and at < len(texts) else None for at in indices]
    return pd.array(found, dtype="str")


def _check_positive(**values: int) -> None:
    for name, value in values.items():
        if value < 1:
            raise InputError(f"{name}={value} is not valid: it must be at least 1.")
