"""EASE (Steck, 2019): each item regressed on all the others, in closed form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from foldwise.config.settings import Count, NonNegative, Positive
from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.errors import FitError
from foldwise.core.lazy import np, sparse
from foldwise.core.results import State
from foldwise.core.wording import counted
from foldwise.ratings.inputs.feedback import Feedback
from foldwise.ratings.inputs.matrix import RatingCounts, SparseRows
from foldwise.ratings.rankers.base import EntryThresholds, ItemScorer, Ranker

_MIN_RATINGS = 5
"""An item needs this many ratings to enter the regression. Others are scored by popularity."""


class System(NamedTuple):
    """The numbers of users and items in the regression. The smaller is the size of the matrix."""

    users: int
    items: int

    @property
    def size(self) -> int:
        return min(self)


def whole_system(counts: RatingCounts) -> System:
    """All the users, and the items that have enough ratings to learn from."""
    items = counts.candidates(counts.default_min_ratings(_MIN_RATINGS))
    return System(int(np.count_nonzero(counts.user_counts)), len(items))


class Ease(Ranker):
    """A weight from every item to every other, found by one linear solve."""

    name = "ease"
    meaning = "the items that go with what the user chose"
    first_guesses: ClassVar[dict[str, float]] = {"penalty": 100.0}
    default_space: ClassVar[dict[str, object]] = {"penalty": "tag(log, interval(3.0, 10000.0))"}

    penalty: Positive | Literal["auto"] = "auto"
    """The ridge penalty on the weights. `auto` chooses it on an inner fold."""
    damping: NonNegative = 0.5
    """A user with n ratings has the weight 1 / n^damping in the fit."""
    max_size: Count = 8000
    """With more users and more items than this, only so many of the most popular are scored."""

    def fit_scorer(
        self, feedback: Feedback, start: ItemScorer | None, is_trial: bool, context: Context
    ) -> ItemScorer:
        from foldwise.ratings.kernels.rankers import quadratic_forms

        system, table = self._system(feedback.matrix), self._weighted(feedback)
        if system.items <= system.users:
            inverse = self._inverse_gram(table)
            inverse /= -np.diag(inverse).copy()
            np.fill_diagonal(inverse, 0)
            return _ItemWeights(inverse)
        by_item = table.T.tocsr()
        inverse = self._inverse_gram(by_item)
        quadratic_forms(SparseRows.of(by_item), inverse, leverages := np.zeros(system.items))
        return _UserWeights(by_item, inverse, 1 - leverages)

    def restore_scorer(self, feedback: Feedback, state: State) -> ItemScorer:
        if "weights" in state:
            return _ItemWeights(state["weights"])
        return _UserWeights(self._weighted(feedback).T.tocsr(), state["inverse"], state["divisors"])

    def method(self, counts: RatingCounts) -> str:
        users, items = self._system(counts)
        scored = f"the {counted(items, 'most popular item')}"
        return f"for {scored}" if items <= users else f"for {scored}, solved on the users' side"

    def memory(self, counts: RatingCounts) -> float:
        return 32 * self._system(counts).size ** 2

    def _system(self, counts: RatingCounts) -> System:
        system = whole_system(counts)
        return system if system.size <= self.max_size else system._replace(items=self.max_size)

    def _weighted(self, feedback: Feedback) -> sparse.csr_array:
        """The strengths of the users and items in the regression, times √(each user's weight)."""
        counts = feedback.matrix.user_counts
        roots = counts[counts > 0] ** (-self.damping / 2)
        table = feedback.strengths[counts > 0][:, : self._system(feedback.matrix).items]
        return sparse.diags_array(roots / roots.mean()) @ table

    def _inverse_gram(self, table: sparse.csr_array) -> Floats:
        """(tableᵀ table + penalty I)⁻¹."""
        from foldwise.ratings.kernels.inverse import invert
        from foldwise.ratings.kernels.rankers import upper_gram

        gram = np.zeros((table.shape[1], table.shape[1]))
        upper_gram(SparseRows.of(table.sorted_indices()), gram)
        gram[np.diag_indices_from(gram)] += float(self.penalty)
        if not invert(gram):
            raise FitError(f"model.penalty={self.penalty} is too small to solve. Raise it.")
        return gram


@dataclass(frozen=True)
class _ItemWeights(ItemScorer):
    """The published form: with P the inverse, the weight from j to i is -P[j, i] / P[i, i]."""

    weights: Floats

    @property
    def width(self) -> int:
        return len(self.weights)

    def scores(
        self, histories: sparse.csr_array, count: int, thresholds: EntryThresholds | None = None
    ) -> Floats:
        return np.ascontiguousarray((histories[:, : self.width] @ self.weights)[:, :count])

    def linear_form(self, history: sparse.csr_array, column: int) -> tuple[Floats, Floats]:
        return history.data, self.weights[:, column]

    def state(self) -> State:
        return {"weights": self.weights}


@dataclass(frozen=True)
class _UserWeights(ItemScorer):
    """The same weights by Woodbury's identity, where there are fewer users than items.

    With x_i an item's row and Q the inverse, the weight from j to i is x_j Q x_i / (1 - x_i Q x_i).
    """

    by_item: sparse.csr_array
    inverse: Floats
    divisors: Floats

    @property
    def width(self) -> int:
        return len(self.divisors)

    def scores(
        self, histories: sparse.csr_array, count: int, thresholds: EntryThresholds | None = None
    ) -> Floats:
        own = histories[:, : self.width]
        neighbours = self.inverse @ (own @ self.by_item).toarray().T
        scores = np.divide((self.by_item[:count] @ neighbours).T, self.divisors[:count], order="C")
        # An item has no weight to itself, where the formula would give it 1 / divisor - 1.
        known = own[:, :count].tocoo()
        scores[known.row, known.col] -= known.data * (1 / self.divisors[known.col] - 1)
        return np.asarray(scores)

    def linear_form(self, history: sparse.csr_array, column: int) -> tuple[Floats, Floats]:
        weights = self.by_item @ (self.by_item[[column]] @ self.inverse)[0] / self.divisors[column]
        weights[column] = 0
        return history.data, weights

    def state(self) -> State:
        return {"inverse": self.inverse, "divisors": self.divisors}
