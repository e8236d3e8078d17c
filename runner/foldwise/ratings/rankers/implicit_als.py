"""Matrix factorisation for clicks (Hu, Koren and Volinsky, 2008)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from foldwise.config.settings import Between, Count, Positive
from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.lazy import np, sparse
from foldwise.core.results import State
from foldwise.core.wording import counted
from foldwise.ratings.inputs.feedback import Feedback
from foldwise.ratings.inputs.matrix import RatingCounts, SparseRows
from foldwise.ratings.rankers.base import EntryThresholds, ItemScorer, Ranker

_LEADING_ITEMS = 1024
"""How many popular items are scored first, to bound which of the others could enter a list."""
_STEPS = 2
"""Conjugate gradient steps per vector and sweep."""
_FIRST_SWEEPS, _FURTHER_SWEEPS = 7, 2
"""The sweeps for the first settings that `auto` tries, and for each warm-started trial after."""


class ImplicitAls(Ranker):
    """Hidden vectors whose products are near 1 for what a user chose, and near 0 for the rest."""

    name = "implicit_als"
    meaning = "tastes learnt from who chose what"
    first_guesses: ClassVar[dict[str, float]] = {"penalty": 30.0, "confidence": 3.0}
    default_space: ClassVar[dict[str, object]] = {
        "factors": [16, 32, 64, 128],
        "penalty": "tag(log, interval(1.0, 1000.0))",
        "confidence": "tag(log, interval(0.3, 100.0))",
    }

    factors: Annotated[int, Between(1, 1000)] = 64
    """The length of each user's and item's hidden vector."""
    penalty: Positive | Literal["auto"] = "auto"
    """The ridge penalty on those vectors. `auto` chooses it on an inner fold."""
    confidence: Positive | Literal["auto"] = "auto"
    """A choice weighs 1 + confidence times its strength, and any other pair 1. Also `auto`."""
    sweeps: Count = 8
    """How many times the users and then the items are refitted; half as many after a search."""

    def fit_scorer(
        self, feedback: Feedback, start: ItemScorer | None, is_trial: bool, context: Context
    ) -> ItemScorer:
        order, by_user, by_item = feedback.matrix.by_popularity, *feedback.compact_sides
        users: Floats = np.zeros((len(by_user.counts), self.factors), np.float32)
        if isinstance(start, _Factors) and start.vectors:
            # The users' vectors carry over only to another trial, which has the same users.
            users, items = start.vectors[0].copy() if is_trial else users, start.vectors[1][order]
            sweeps = _FURTHER_SWEEPS if is_trial else (self.sweeps + 1) // 2
        else:
            random = np.random.RandomState(context.seed)
            items = random.normal(0, 0.1, (len(order), self.factors)).astype(np.float32)
            sweeps = _FIRST_SWEEPS if is_trial else self.sweeps
        for _ in range(sweeps):
            self._refit(by_user, users, items, context.jobs)
            self._refit(by_item, items, users, context.jobs)
        whitened = items @ self._whitening(items)[1]
        vectors = (users, items[feedback.columns]) if is_trial else None
        return _Factors(whitened, float(self.confidence), vectors)

    def restore_scorer(self, feedback: Feedback, state: State) -> ItemScorer:
        # Reshaping refuses a damaged file, which the kernel would read past the end of.
        items = state["items"].astype(np.float32).reshape(len(feedback.columns), self.factors)
        return _Factors(items, float(self.confidence))

    def method(self, counts: RatingCounts) -> str:
        return f"with {counted(self.factors, 'factor')}"

    def memory(self, counts: RatingCounts) -> float:
        return 24 * sum(counts.shape) * self.factors + 40 * counts.size

    def _whitening(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Matrices L and L⁻ᵀ, where L Lᵀ = vectorsᵀ vectors + penalty I."""
        gram = (vectors.T @ vectors).astype(float)
        values, axes = np.linalg.eigh(gram)
        roots = np.sqrt(np.maximum(values, 1e-6 * values[-1]) + float(self.penalty))
        return (axes * roots).astype(vectors.dtype), (axes / roots).astype(vectors.dtype)

    def _refit(self, rows: SparseRows, own: Floats, others: Floats, jobs: int) -> None:
        from foldwise.ratings.kernels.rankers import refit_implicit

        root, inverse = self._whitening(others)
        inputs = others @ inverse

        def refit_chunk(rows: SparseRows, span: slice) -> None:
            vectors = own[span] @ root
            refit_implicit(rows, inputs, float(self.confidence), _STEPS, vectors)
            np.matmul(vectors, inverse.T, out=own[span])

        rows.for_each_chunk(refit_chunk, jobs)


@dataclass(frozen=True)
class _Factors(ItemScorer):
    """The items' vectors. A user's is solved from their history, so new users work too."""

    items: Floats
    """The whitened vector of each column of the feedback."""
    confidence: float
    vectors: tuple[Floats, Floats] | None = None
    """A trial's vectors by user and by item, for the next fit to continue from."""

    @property
    def width(self) -> int:
        return len(self.items)

    def scores(
        self, histories: sparse.csr_array, count: int, thresholds: EntryThresholds | None = None
    ) -> Floats:
        from foldwise.ratings.kernels.rankers import refit_implicit

        factors = self.items.shape[1]
        users = np.zeros((histories.shape[0], factors), self.items.dtype)
        rows = SparseRows.of(histories).in_single_precision()
        refit_implicit(rows, self.items, self.confidence, factors + 5, users)
        if thresholds and count >= 4 * _LEADING_ITEMS:
            # By Cauchy-Schwarz a score is at most the product of the two vectors' norms, and
            # rarely chosen items have small norms.
            lengths = np.maximum(1.001 * np.linalg.norm(users, axis=1), 1e-30)
            needed = thresholds(users @ self.items[:_LEADING_ITEMS].T) / lengths
            shortest = needed[users.any(axis=1)].min(initial=np.inf)
            count = min(count, max(_LEADING_ITEMS, int((self._max_norm_from >= shortest).sum())))
        return users @ self.items[:count].T

    @cached_property
    def _max_norm_from(self) -> Floats:
        """For each column, the largest norm among its vector and those of all later columns."""
        return np.maximum.accumulate(np.linalg.norm(self.items, axis=1)[::-1])[::-1]

    def linear_form(self, history: sparse.csr_array, column: int) -> tuple[Floats, Floats]:
        chosen, weights = self.items[history.indices].astype(float), self.confidence * history.data
        system = np.eye(chosen.shape[1]) + chosen.T @ (weights[:, None] * chosen)
        similarities = self.items @ np.linalg.solve(system, self.items[column])
        return (1 + weights) * np.minimum(history.data, 1), similarities

    def state(self) -> State:
        return {"items": self.items}
