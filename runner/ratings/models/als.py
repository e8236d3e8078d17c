"""Biased matrix factorisation, by alternating least squares."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, ClassVar, Literal

from runner.config.settings import Between, Count, Positive
from runner.core.arrays import Flags, Floats, Integers
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.parallel import in_threads
from runner.core.results import State
from runner.ratings.matrix import RatingMatrix, SparseRows
from runner.ratings.models.base import FACTORS, RatingPredictor, Summand
from runner.ratings.models.bias import Offsets, WithOffsets
from runner.ratings.side_features import SideFeatures, side_features
from runner.ratings.training import TrainingSet

_STEPS = 3
_OFFSET_PENALTY = 5.0
_PRIOR_PENALTY = 50.0
_RATINGS_PER_PIECE = 200_000


class Factorising(WithOffsets):
    factors: Annotated[int, Between(1, 1000)] = 30
    """The length of each user's and item's hidden vector."""
    penalty: Positive | Literal["auto"] = "auto"
    """The ridge penalty on those vectors, with ratings measured in standard deviations of the bias
    model's errors. `auto` follows the number of ratings per user and per item."""
    sweeps: Count = 8
    """How many times the users and then the items are refitted."""
    traits: bool = False
    """Whether to also learn from who rated what, how much, and the items' genres."""


class Als(Factorising):
    """Offsets plus the product of a user's and an item's hidden vectors."""

    name = "als"
    default_space: ClassVar[dict[str, object]] = {
        "factors": [10, 30, 90],
        "penalty": "tag(log, interval(2.0, 300.0))",
    }

    def fit(self, training: TrainingSet, context: Context) -> FittedAls:
        return fit_als(self, training, context)

    def restore(self, matrix: RatingMatrix, state: State) -> FittedAls:
        return FittedAls.restore(matrix, state)


@dataclass(frozen=True)
class FittedAls(RatingPredictor):
    """The global mean plus `users[user] @ items[item]`."""

    source = FACTORS
    offsets: Offsets
    users: Floats
    items: Floats
    names: list[str]
    """The part of a prediction that each column belongs to."""

    def own_estimates(self, users: Integers, items: Integers, jobs: int) -> Floats:
        from runner.ratings.kernels.factors import products

        pairs = users.astype(np.int32), items.astype(np.int32)
        return self.offsets.mean + products(self.users, self.items, *pairs)

    def summands(self, user: int, item: int) -> list[Summand]:
        if not self.offsets.matrix.knows(np.array(user), np.array(item)):
            return self.offsets.summands(user, item)
        terms, names = self.users[user] * self.items[item], np.array(self.names)
        parts = [Summand(name, terms[names == name].sum()) for name in dict.fromkeys(self.names)]
        return [Summand("global mean", self.offsets.mean), *parts]

    def state(self) -> State:
        vectors = {"users": self.users, "items": self.items, "names": self.names}
        return {"offsets": self.offsets.state(), **vectors}

    @classmethod
    def restore(cls, matrix: RatingMatrix, state: State) -> FittedAls:
        names = state["names"]
        # Reshaping refuses a damaged file, which the kernel would read past the end of.
        users = state["users"].reshape(matrix.shape[0], len(names))
        items = state["items"].reshape(matrix.shape[1], len(names))
        return cls(Offsets.restore(matrix, state["offsets"]), users, items, names)


@dataclass(frozen=True)
class _Side:
    """The users or the items. The `fixed` columns hold its side features, and are not refitted."""

    rows: SparseRows
    vectors: Floats
    fixed: Flags
    priors: Floats
    """What each vector is shrunk towards."""

    def refit(self, other: _Side, penalty: float, jobs: int) -> None:
        from runner.ratings.kernels.factors import refit_vectors

        starts, free = self.rows.starts, np.where(self.fixed, 0.0, 1.0)

        def refit_piece(span: tuple[int, int]) -> None:
            piece, rows = slice(*span), self.rows._replace(starts=starts[span[0] :])
            own = self.priors[piece], self.vectors[piece]
            refit_vectors(rows, other.vectors, free, penalty, _STEPS, *own)

        cuts = np.searchsorted(starts, np.arange(0, starts[-1], _RATINGS_PER_PIECE)).tolist()
        list(in_threads(refit_piece, pairwise([*cuts, len(self.vectors)]), jobs))

    def learn_priors(self) -> None:
        """Shrink each vector towards what its side features predict, instead of towards 0."""
        features = self.vectors[:, self.fixed]
        seen = features * (self.rows.counts > 0)[:, None]
        gram = seen.T @ seen + _PRIOR_PENALTY * np.eye(seen.shape[1])
        np.matmul(features, np.linalg.solve(gram, seen.T @ self.vectors), out=self.priors)


def fit_als(model: Factorising, training: TrainingSet, context: Context) -> FittedAls:
    """Refit the users' vectors and the items' vectors in turn."""
    offsets = model.offsets(training)
    matrix, mean = offsets.matrix, offsets.mean
    unit = float(matrix.by_user.shifted(mean + offsets.users, offsets.items).values.std()) or 1.0
    penalty = _usual_penalty(matrix) if model.penalty == "auto" else float(model.penalty)
    # An offset is the coefficient of a constant, whose size gives it a penalty of its own.
    constant = np.sqrt(penalty / _OFFSET_PENALTY)
    of_users: SideFeatures = {"item offset": np.full((matrix.shape[0], 1), constant)}
    of_items: SideFeatures = {"user offset": np.full((matrix.shape[1], 1), constant)}
    if model.traits:
        more = side_features(matrix, training.ratings.genres, context.seed)
        of_users, of_items = of_users | more[0], of_items | more[1]
    names = [name for name, block in (of_items | of_users).items() for _ in block.T]
    names += ["factors"] * model.factors

    def side(rows: SparseRows, features: SideFeatures) -> _Side:
        vectors, fixed = np.zeros((len(rows.counts), len(names))), np.isin(names, list(features))
        vectors[:, fixed] = np.hstack(list(features.values()))
        scaled = rows._replace(values=(rows.values - mean) / unit)
        return _Side(scaled, vectors, fixed, np.zeros(vectors.shape))

    users, items = side(matrix.by_user, of_users), side(matrix.by_item, of_items)
    random = np.random.RandomState(context.seed)
    items.vectors[:, -model.factors :] = random.normal(0, 0.1, (matrix.shape[1], model.factors))
    for _ in range(model.sweeps):
        for own, other in (users, items), (items, users):
            own.refit(other, penalty, context.jobs)
            if model.traits:
                own.learn_priors()
    return FittedAls(offsets, unit * users.vectors, items.vectors, names)


def _usual_penalty(matrix: RatingMatrix) -> float:
    """A rule of thumb, fitted to the best penalties on MovieLens, FilmTrust and Jester."""
    per_user, per_item = (c[c > 0].mean() for c in (matrix.user_counts, matrix.item_counts))
    return float(4.3 * (per_user * per_item) ** 0.2)
