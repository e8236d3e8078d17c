"""Biased matrix factorisation, by alternating least squares."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

from runner.config.settings import Between, Count, Positive
from runner.core.arrays import Flags, Floats, Integers
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.parallel import in_threads
from runner.core.results import State
from runner.ratings.matrix import Lines, Matrix
from runner.ratings.models.base import FACTORS, Estimates, Part, Scorer
from runner.ratings.models.bias import Offsets, WithOffsets
from runner.ratings.training import Training
from runner.ratings.traits import Traits, traits_of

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

    def factorised(self, training: Training, context: Context) -> Factors:
        return _factorise(self, self.offsets(training), training.ratings.genres, context)


class Als(Factorising):
    """Offsets plus the product of a user's and an item's hidden vectors."""

    name = "als"
    default_space: ClassVar[dict[str, Any]] = {
        "factors": [10, 30, 90],
        "penalty": "tag(log, interval(2.0, 300.0))",
    }

    def fit(self, training: Training, context: Context) -> Factors:
        return self.factorised(training, context)

    def restore(self, matrix: Matrix, state: State) -> Factors:
        return Factors.restore(matrix, state)


@dataclass(frozen=True)
class Factors(Scorer):
    """The global mean plus `users[user] @ items[item]`."""

    offsets: Offsets
    """For a pair of which one side is unknown."""
    users: Floats
    items: Floats
    names: list[str]
    """The part of a prediction that each column belongs to."""

    def estimate(self, users: Integers, items: Integers, jobs: int) -> Estimates:
        from runner.ratings.kernels.factors import products

        found = products(self.users, self.items, users.astype(np.int32), items.astype(np.int32))
        fallback, known = (
            self.offsets.estimate(users, items),
            self.offsets.matrix.knows(users, items),
        )
        return Estimates(
            np.where(known, self.offsets.mean + found, fallback.values),
            np.where(known, np.int8(FACTORS), fallback.sources),
        )

    def parts(self, user: int, item: int) -> list[Part]:
        if not self.offsets.matrix.knows(user, item):
            return self.offsets.parts(user, item)
        terms, names = self.users[user] * self.items[item], np.array(self.names)
        parts = [Part(name, terms[names == name].sum()) for name in dict.fromkeys(self.names)]
        return [Part("global mean", self.offsets.mean), *parts]

    def state(self) -> State:
        vectors = {"users": self.users, "items": self.items, "names": self.names}
        return {"offsets": self.offsets.state(), **vectors}

    @classmethod
    def restore(cls, matrix: Matrix, state: State) -> Factors:
        names = state["names"]
        # Reshaping refuses a damaged file, which the kernel would read past the end of.
        users = state["users"].reshape(matrix.shape[0], len(names))
        items = state["items"].reshape(matrix.shape[1], len(names))
        return cls(Offsets.restore(matrix, state["offsets"]), users, items, names)


@dataclass(frozen=True)
class _Side:
    """The users or the items. A column is fixed on one side if it holds one of its traits."""

    lines: Lines
    vectors: Floats
    fixed: Flags
    priors: Floats
    """What each vector is shrunk towards."""

    def refit(self, other: _Side, penalty: float, jobs: int) -> None:
        from runner.ratings.kernels.factors import improve

        starts, free = self.lines.starts, np.where(self.fixed, 0.0, 1.0)

        def refit_piece(span: tuple[int, int]) -> None:
            piece, lines = slice(*span), self.lines._replace(starts=starts[span[0] :])
            own = self.priors[piece], self.vectors[piece]
            improve(lines, other.vectors, free, penalty, _STEPS, *own)

        cuts = np.searchsorted(starts, np.arange(0, starts[-1], _RATINGS_PER_PIECE)).tolist()
        list(in_threads(refit_piece, pairwise([*cuts, len(self.vectors)]), jobs))

    def learn_priors(self) -> None:
        """Expect of each vector what its traits predict, which helps most where ratings are few."""
        traits = self.vectors[:, self.fixed]
        seen = traits * (self.lines.counts > 0)[:, None]
        gram = seen.T @ seen + _PRIOR_PENALTY * np.eye(seen.shape[1])
        np.matmul(traits, np.linalg.solve(gram, seen.T @ self.vectors), out=self.priors)


def _factorise(model: Factorising, offsets: Offsets, genres: Floats, context: Context) -> Factors:
    matrix, mean = offsets.matrix, offsets.mean
    unit = float(matrix.by_user.shifted(mean + offsets.users, offsets.items).values.std()) or 1.0
    penalty = _usual_penalty(matrix) if model.penalty == "auto" else float(model.penalty)
    # An offset is the coefficient of a constant, whose size gives it a penalty of its own.
    constant = np.sqrt(penalty / _OFFSET_PENALTY)
    of_users: Traits = {"item offset": np.full((matrix.shape[0], 1), constant)}
    of_items: Traits = {"user offset": np.full((matrix.shape[1], 1), constant)}
    if model.traits:
        more = traits_of(matrix, genres, context.seed)
        of_users, of_items = of_users | more[0], of_items | more[1]
    names = [name for name, block in (of_items | of_users).items() for _ in block.T]
    names += ["factors"] * model.factors

    def side(lines: Lines, traits: Traits) -> _Side:
        vectors, fixed = np.zeros((len(lines.counts), len(names))), np.isin(names, list(traits))
        vectors[:, fixed] = np.hstack(list(traits.values()))
        scaled = lines._replace(values=(lines.values - mean) / unit)
        return _Side(scaled, vectors, fixed, np.zeros(vectors.shape))

    users, items = side(matrix.by_user, of_users), side(matrix.by_item, of_items)
    random = np.random.RandomState(context.seed)
    items.vectors[:, -model.factors :] = random.normal(0, 0.1, (matrix.shape[1], model.factors))
    for _ in range(model.sweeps):
        for own, other in (users, items), (items, users):
            own.refit(other, penalty, context.jobs)
            if model.traits:
                own.learn_priors()
    return Factors(offsets, unit * users.vectors, items.vectors, names)


def _usual_penalty(matrix: Matrix) -> float:
    """A rule of thumb, fitted to the best penalties on MovieLens, FilmTrust and Jester."""
    per_user, per_item = (c[c > 0].mean() for c in (matrix.user_counts, matrix.item_counts))
    return float(4.3 * (per_user * per_item) ** 0.2)
