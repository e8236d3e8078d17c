"""Neighbours, factors and offsets, weighted by how they do on ratings that they have not seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from runner.config.settings import FoldCount
from runner.core.arrays import Floats, Integers
from runner.core.context import Context
from runner.core.lazy import np
from runner.core.results import Output, State
from runner.ratings.matrix import Matrix
from runner.ratings.models.als import Factorising, Factors
from runner.ratings.models.base import BLEND, Estimates, Part, Scorer
from runner.ratings.models.item_knn import Knn, Neighbours
from runner.ratings.training import Training

MEMBERS = ("bias", "item_knn", "als")
_EVEN_RATINGS = 20
"""The weights start as if so many ratings had spoken for equal shares."""


class Blend(Knn, Factorising):
    """A weighted sum of bias, item_knn, and als with traits."""

    name = "blend"
    between = "items"
    default_space: ClassVar[dict[str, Any]] = {"penalty": "tag(log, interval(2.0, 300.0))"}

    traits: bool = True
    """Whether to also learn from who rated what, how much, and the items' genres."""
    folds: FoldCount = 5
    """The weights are learnt on the last of so many inner folds of the training set."""

    def fit(self, training: Training, context: Context) -> Blended:
        fold, ratings = context.inner_folds(training.rows, self.folds)[-1], training.ratings
        trial = self._evenly(training.subset(fold.train), context)
        users, items = ratings.users[fold.test], ratings.items[fold.test]
        weights = learn_weights(trial.table(users, items, context.jobs), ratings.values[fold.test])
        return replace(self._evenly(training, context), weights=weights)

    def restore(self, matrix: Matrix, state: State) -> Blended:
        factors = Factors.restore(matrix, state["als"])
        weights = np.array([state["weights"][name] for name in MEMBERS])
        return Blended(Neighbours(self, factors.offsets), factors, weights)

    def _evenly(self, training: Training, context: Context) -> Blended:
        factors = self.factorised(training, context)
        return Blended(Neighbours(self, factors.offsets, training), factors, np.full(3, 1 / 3))


def learn_weights(estimates: Floats, actual: Floats) -> Floats:
    """Least squares with weights that sum to 1, drawn a little towards equal ones."""
    count = estimates.shape[1]
    even = estimates.mean(axis=1)
    departures = estimates - even[:, None]
    ridge = _EVEN_RATINGS * np.mean((actual - even) ** 2) or 1.0
    gram = departures.T @ departures + ridge * np.eye(count)
    changes = np.linalg.lstsq(gram, departures.T @ (actual - even))[0]
    return 1 / count + changes - changes.mean()


@dataclass(frozen=True)
class Blended(Scorer):
    neighbours: Neighbours
    factors: Factors
    weights: Floats
    """In the order of `MEMBERS`."""

    @property
    def members(self) -> tuple[Scorer, ...]:
        return self.factors.offsets, self.neighbours, self.factors

    def table(self, users: Integers, items: Integers, jobs: int) -> Floats:
        """Pairs by members."""
        return np.column_stack([one.estimate(users, items, jobs).values for one in self.members])

    def estimate(self, users: Integers, items: Integers, jobs: int) -> Estimates:
        offsets = self.factors.offsets
        fallback, known = offsets.estimate(users, items), offsets.matrix.knows(users, items)
        # Not a matrix product, whose last digit may depend on the number of pairs.
        blended = (self.table(users, items, jobs) * self.weights).sum(axis=1)
        return Estimates(
            np.where(known, blended, fallback.values),
            np.where(known, np.int8(BLEND), fallback.sources),
        )

    def parts(self, user: int, item: int) -> list[Part]:
        totals: dict[Part, float] = {}
        for member, weight in zip(self.members, self.weights, strict=True):
            for part in member.parts(user, item):
                key = part._replace(contribution=0.0)
                totals[key] = totals.get(key, 0.0) + weight * part.contribution
        parts = [key._replace(contribution=total) for key, total in totals.items()]
        return sorted(parts, key=lambda part: part.name == "neighbour")

    def describe(self) -> Output:
        shares = (
            f"{name} {weight:.2f}" for name, weight in zip(MEMBERS, self.weights, strict=True)
        )
        table = {"member": list(MEMBERS), "weight": self.weights}
        return Output({"blend": table}, summary={"Weights": ", ".join(shares)})

    def state(self) -> State:
        weights = dict(zip(MEMBERS, self.weights, strict=True))
        return {"als": self.factors.state(), "weights": weights}
