"""The ratings with users and items as indices, and the training sets drawn from them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from foldwise.core.arrays import Floats, Integers, Rows
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd, sparse
from foldwise.core.memo import Memo, fingerprint
from foldwise.ratings.inputs.matrix import RatingCounts, RatingMatrix

T = TypeVar("T")


def indexed(column: pd.Series) -> tuple[Integers, list[str]]:
    """Number the ids in a column. Returns each row's index, and each index's id.

    Ids are sorted by length and then by character, which puts numbers in numerical order. Ties
    between neighbours follow this order, so they depend neither on the machine nor on the order of
    the rows.
    """
    labels = column.astype("category").array
    ids = labels.categories.astype(str).tolist()
    order = sorted(range(len(ids)), key=lambda at: (len(ids[at]), ids[at]))
    return np.argsort(order).astype(np.int32)[labels.codes], [ids[at] for at in order]


@dataclass(frozen=True)
class IndexedRatings:
    """All the cleaned rows, with users and items as indices."""

    users: Integers
    items: Integers
    values: Floats
    shape: tuple[int, int]
    """The numbers of users and items, each plus one for ids that are not in the data."""
    genres: Floats
    """Items by genres, as 0 and 1. It has no columns if genres are not known."""
    are_clicks: bool = False
    """Whether the values are counts of clicks, which add up over the rows of a pair."""

    @cached_property
    def counts(self) -> RatingCounts:
        """The number of rows of each user and each item."""
        users, items = self.shape
        return RatingCounts(
            np.bincount(self.users, None, users), np.bincount(self.items, None, items)
        )

    def pairs(self, rows: Rows) -> tuple[Integers, Integers]:
        """The user and the item of each of these rows."""
        return self.users[rows], self.items[rows]

    def table(self, rows: Rows) -> sparse.csr_array:
        """These rows' ratings, as users by items."""
        table = sparse.csr_array((self.values[rows], self.pairs(rows)), self.shape)
        if self.are_clicks:
            table.eliminate_zeros()
        return table


@dataclass(frozen=True)
class TrainingRatings:
    """One training set, with a cache for the work that models fitted to it can share."""

    ratings: IndexedRatings
    rows: Rows
    key: bytes
    """The fingerprint of `rows`."""
    memo: Memo
    reused: bool = False
    """Whether other settings are being tried on these rows."""

    @classmethod
    def of(cls, matrix: RatingMatrix) -> TrainingRatings:
        """Rebuild a training set from the matrix that a saved model holds."""
        users = np.repeat(np.arange(matrix.shape[0]), matrix.user_counts)
        _, items, values = matrix.by_user
        ratings = IndexedRatings(users, items, values, matrix.shape, np.zeros((matrix.shape[1], 0)))
        return cls(ratings, np.arange(matrix.size), b"", Memo())

    def threshold(self, given: float | None) -> float | None:
        """The lowest rating that counts as liked: `given`, or else the mean. None for clicks."""
        if self.ratings.are_clicks:
            return None
        return self.matrix.mean if given is None else given

    @cached_property
    def matrix(self) -> RatingMatrix:
        return self.shared("matrix", lambda: RatingMatrix.of(self.ratings.table(self.rows)))

    def sample(self, size: int, seed: int) -> TrainingRatings:
        """Keep all the rows of randomly chosen users, to leave about `size` rows at most."""
        if len(self.rows) <= size:
            return self
        kept = np.random.RandomState(seed).random(self.ratings.shape[0]) < size / len(self.rows)
        kept[self.ratings.users[self.rows[0]]] = True
        return self._with_rows(self.rows[kept[self.ratings.users[self.rows]]])

    def inner_fold(self, context: Context, folds: int = 5) -> InnerFold | None:
        """A validation fold for choosing settings, without the users whom its training set lacks.

        It follows the run's split or, if that leaves no users, is drawn at random. Returns None if
        there are too few rows for either.

        Args:
            context: Supplies the run's split and seed.
            folds: The validation fold is the last of this many.
        """
        for splitter in context.splitter, None:
            with suppress(InputError):
                fold = replace(context, splitter=splitter).inner_folds(self.rows, folds)[-1]
                training = self._with_rows(fold.train)
                test = fold.test[training.matrix.user_counts[self.ratings.users[fold.test]] > 0]
                if len(test):
                    return InnerFold(training, test)
        return None

    def _with_rows(self, rows: Rows) -> TrainingRatings:
        return replace(self, rows=rows, key=fingerprint(rows))

    def shared(self, name: Hashable, make: Callable[[], T]) -> T:
        """Return `make()`, cached under `name` for all the models that are fitted to these rows."""
        return self.memo.get((self.key, name), make)


class InnerFold(NamedTuple):
    """An inner fold, on which a model chooses its own settings."""

    training: TrainingRatings
    test: Rows
