"""The saved model of a clicks run: lists, neighbours and explanations, without the data."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from foldwise.core.arrays import Arrays, Floats, Integers
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd, sparse
from foldwise.core.messages import Note
from foldwise.core.parallel import run_concurrently
from foldwise.core.results import State
from foldwise.core.wording import counted
from foldwise.ratings.inputs.ids import IdIndex
from foldwise.ratings.inputs.matrix import RatingMatrix
from foldwise.ratings.lists.list_test import ListOrder
from foldwise.ratings.models.base import Summand
from foldwise.ratings.rankers.base import FittedRanker
from foldwise.ratings.serving.reasons import reason

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SavedData:
    """The parts of the dataset that are stored with a model."""

    matrix: RatingMatrix
    users: IdIndex
    items: IdIndex
    columns: list[str]
    """The columns of user ids and of item ids."""
    held_out: tuple[Integers, Integers]
    """The pairs that are in the data but were not trained on."""
    min_ratings: int | None
    """The run's `ranking.min_ratings`."""

    def pairs(self, frame: pd.DataFrame) -> tuple[Integers, Integers]:
        """The user and the item of each new row."""
        user, item = self.columns
        return self.users.indices(frame[user]), self.items.indices(frame[item])

    def seen_by(self, users: Integers) -> sparse.csr_array:
        """The items that each of these users has in the data, whether trained on or held out."""
        held_out = np.ones(len(self.held_out[0]), bool), self.held_out
        return self.matrix.seen_by(users) + sparse.csr_array(held_out, self.matrix.shape)[users]

    def state(self) -> State:
        return {
            "matrix": self.matrix.state(),
            "user_ids": self.users.ids,
            "item_ids": self.items.ids,
            "titles": self.items.titles,
            "columns": self.columns,
            "held_out": {"users": self.held_out[0], "items": self.held_out[1]},
            "min_ratings": self.min_ratings,
        }

    @classmethod
    def restore(cls, state: State) -> SavedData:
        matrix = RatingMatrix.restore(state["matrix"])
        if matrix.shape != (len(state["user_ids"]) + 1, len(state["item_ids"]) + 1):
            raise ValueError("The ids do not match the ratings.")
        users, items = IdIndex(state["user_ids"]), IdIndex(state["item_ids"], state["titles"])
        held_out = state["held_out"]["users"], state["held_out"]["items"]
        return cls(matrix, users, items, state["columns"], held_out, state["min_ratings"])


@dataclass
class Recommender:
    data: SavedData
    fitted_ranker: FittedRanker | None

    counted_as: ClassVar[str] = "user"
    """The noun for an item's popularity in tables and messages: `user` or `rating`."""
    shared_as: ClassVar[str] = "shared_users"
    """The name of the column that counts the users whom two items have in common."""

    @property
    def columns(self) -> list[str]:
        return self.data.columns

    def ranker(self, jobs: int) -> FittedRanker:
        assert self.fitted_ranker is not None
        return self.fitted_ranker

    def order(self, jobs: int) -> ListOrder:
        """What orders the items in a known user's list."""
        return self.ranker(jobs)

    def predict(self, frame: pd.DataFrame, level: float) -> tuple[Arrays, list[Note]]:
        """The score by which each row's item would be ordered in its user's list."""
        (users, items), matrix = self.data.pairs(frame), self.data.matrix
        notes = [
            Note("trained_on", matrix.has(users, items), "the model was trained on this very pair"),
            Note("unknown_user", matrix.user_counts[users] == 0, "unknown user, so the score is 0"),
            Note("unknown_item", matrix.item_counts[items] == 0, "unknown item, so the score is 0"),
        ]
        return {"predicted": self.ranker(1).scores(users, items)}, notes

    def recommend(self, user: object, n: int, min_ratings: int | None, jobs: int) -> pd.DataFrame:
        """One user's top items, with reasons.

        Args:
            user: The user's id. An unknown user gets the most popular items.
            n: The length of the list.
            min_ratings: The ratings that an item needs to be listed. None keeps the run's setting.
            jobs: How many threads to use.
        """
        index = self.data.users.index(user)
        if not self.data.matrix.user_counts[index]:
            log.warning("User %r has no training rows, so these are the most popular items.", user)
        table = self.lists(np.array([index]), n, min_ratings, jobs, with_reasons=True)
        self._warn_if_short(table, n, self._min_ratings(self.order(jobs), min_ratings))
        return table.drop(columns="user")

    def recommend_liked(
        self, liked: Sequence[object], n: int, min_ratings: int | None, jobs: int
    ) -> pd.DataFrame:
        """The top items, with reasons, for someone who is not in the data.

        Args:
            liked: The ids or titles of items that they like.
            n: The length of the list.
            min_ratings: The ratings that an item needs to be listed. None keeps the run's setting.
            jobs: How many threads to use.
        """
        ranker, matrix = self.ranker(jobs), self.data.matrix
        chosen = np.unique(np.array([self.data.items.find_item(item) for item in liked], int))
        history, least = ranker.feedback.history_of(chosen), self._min_ratings(ranker, min_ratings)
        seen = sparse.csr_array((history.data, chosen, history.indptr), history.shape)
        _check_positive(n=n)
        [[items]] = ranker.lists_by_weight(history, seen, n, least, [ranker.weight], jobs)
        items = items[items >= 0]
        newcomer = np.full(len(items), len(self.data.users.ids))
        table = self._table(newcomer, np.arange(len(items)), items, jobs)
        self._warn_if_short(table, n, least)
        summands = (ranker.history_summands(history, item) for item in items)
        reasons = [
            reason(own, item, matrix, self.data.items)
            for own, item in zip(summands, items, strict=True)
        ]
        table["reason"] = pd.array(reasons, dtype="str")
        table.attrs["liked"] = [self.data.items.quoted(item) for item in chosen]
        return table

    def recommend_all(self, n: int, min_ratings: int | None, jobs: int) -> pd.DataFrame:
        """Every user's list, without reasons."""
        return self.lists(np.arange(len(self.data.users.ids)), n, min_ratings, jobs, False)

    def lists(
        self, users: Integers, n: int, min_ratings: int | None, jobs: int, with_reasons: bool
    ) -> pd.DataFrame:
        """The top-n lists of these user indices, as one table."""
        _check_positive(n=n)
        order = self.order(jobs)
        seen, ids = run_concurrently(
            lambda: self.data.seen_by(users), lambda: self.data.users.ids_at(users), jobs
        )
        lists = order.lists(users, seen, n, self._min_ratings(order, min_ratings), jobs)
        rows, places = np.nonzero(lists >= 0)
        users, items = users[rows], lists[rows, places]
        table = self._table(users, places, items, jobs)
        table.insert(0, "user", ids.take(rows))
        if with_reasons:
            reasons = [self._reason(order, *pair) for pair in zip(users, items, strict=True)]
            table["reason"] = pd.array(reasons, dtype="str")
        return table

    def similar(self, item: object, n: int) -> pd.DataFrame:
        """The `n` items most similar to `item`, which is an id or a title."""
        _check_positive(n=n)
        index, items = self.data.items.find_item(item), self.data.items
        found, shared = self._similarities(index)
        nearest = np.argsort(-found, kind="stable")[: min(n, int((found > 0).sum()))]
        if not nearest.size:
            count = counted(int(self.data.matrix.item_counts[index]), self.counted_as)
            log.warning("No item is similar to %s, which has %s.", items.quoted(index), count)
        table = pd.DataFrame({"rank": np.arange(1, len(nearest) + 1), **self._named(nearest)})
        table = table.assign(similarity=found[nearest], **{self.shared_as: shared[nearest]})
        table.attrs["item"] = items.shown(index)
        return table

    def explain(self, user: object, item: object, jobs: int) -> pd.DataFrame:
        """Decompose what `predict` gives for one pair into additive parts."""
        return self.explain_score(user, item, jobs)

    def explain_score(self, user: object, item: object, jobs: int) -> pd.DataFrame:
        """Decompose the score that ranks an item in a user's list. `attrs["score"]` is the sum."""
        pair = self.data.users.index(user), self.data.items.find_item(item)
        table = self._summand_table(self.order(jobs).summands(*pair))
        table.attrs = {"item": self.data.items.shown(pair[1]), "score": table["contribution"].sum()}
        return table

    def state(self) -> State:
        return self.data.state() | {"ranker": self.fitted_ranker and self.fitted_ranker.state()}

    @classmethod
    def restore(cls, state: State) -> Recommender:
        data = SavedData.restore(state)
        return cls(data, FittedRanker.restore(data.matrix, state["ranker"]))

    def _similarities(self, item: int) -> tuple[Floats, Integers]:
        """This item's cosine similarity to each item, and how many users chose both."""
        matrix = self.data.matrix
        shared = matrix.seen_by(matrix.by_item.row(item)[0]).sum(axis=0).astype(np.int64)
        found = shared / np.sqrt(np.maximum(matrix.item_counts * matrix.item_counts[item], 1))
        found[item] = 0
        return found, shared

    def _ratings(self, users: Integers, items: Integers, jobs: int) -> Arrays:
        """The column of predicted ratings, if there are any."""
        return {}

    def _table(self, users: Integers, places: Integers, items: Integers, jobs: int) -> pd.DataFrame:
        columns = {"rank": places + 1, **self._named(items)}
        counts = {f"{self.counted_as}s": self.data.matrix.item_counts[items]}
        return pd.DataFrame({**columns, **self._ratings(users, items, jobs), **counts})

    def _summand_table(self, summands: list[Summand]) -> pd.DataFrame:
        def indices(key: str) -> Integers:
            found = (getattr(one, key) for one in summands)
            return np.array([-1 if index is None else index for index in found], int)

        table = {
            "part": [one.name for one in summands],
            "user": self.data.users.ids_at(indices("user_index")),
            **self._named(indices("item_index")),
            "similarity": np.array([one.similarity for one in summands], float),
            self.shared_as: pd.array([one.co_raters for one in summands], dtype="Int64"),
            "rating": np.array([one.rating for one in summands], float),
            "contribution": np.array([one.amount for one in summands], float),
        }
        return pd.DataFrame(table)

    def _named(self, items: Integers) -> dict[str, object]:
        return {"item": self.data.items.ids_at(items), "title": self.data.items.titles_at(items)}

    def _min_ratings(self, order: ListOrder, min_ratings: int | None) -> int:
        """The minimum ratings of a listed item: the argument, the run's setting or the default."""
        if min_ratings is None:
            return self.data.min_ratings or order.default_min_ratings
        _check_positive(min_ratings=min_ratings)
        return min_ratings

    def _reason(self, order: ListOrder, user: int, item: int) -> str:
        if not self.data.matrix.user_counts[user]:
            return "popular; nothing is known of the user"
        return reason(order.summands(user, item), item, self.data.matrix, self.data.items)

    def _warn_if_short(self, table: pd.DataFrame, n: int, least: int) -> None:
        if len(table) < n:
            fix = " Lower --min-ratings for more." if least > 1 else ""
            found, needed = counted(len(table), "item"), counted(least, self.counted_as)
            log.warning("Found %s with at least %s that the user lacks.%s", found, needed, fix)


def _check_positive(**values: int) -> None:
    for name, value in values.items():
        if value < 1:
            raise InputError(f"{name}={value} is not valid: it must be at least 1.")
