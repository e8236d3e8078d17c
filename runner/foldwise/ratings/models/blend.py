"""A blend of the bias, neighbour and factor models, with weights learnt on an inner fold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from foldwise.config.settings import FoldCount
from foldwise.core.arrays import Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import Output, State, aggregate_line
from foldwise.ratings.inputs.matrix import RatingMatrix
from foldwise.ratings.inputs.training import TrainingRatings
from foldwise.ratings.models.als import FactorisationSettings, FittedAls, fit_als, tune_als
from foldwise.ratings.models.base import NEIGHBOUR, Offsets, RatingPredictor, Summand
from foldwise.ratings.models.inner_search import learn_weights
from foldwise.ratings.models.item_knn import FittedKnn, Knn

MEMBERS = ("bias", "item_knn", "als")


class Blend(Knn, FactorisationSettings):
    """A weighted sum of bias, item_knn, and als with traits."""

    name = "blend"
    meaning = "a mix of several rating models"
    between = "items"
    default_space: ClassVar[dict[str, object]] = {"penalty": "tag(log, interval(2.0, 300.0))"}

    traits: bool = True
    """Whether to also learn from who rated what, how much, and the items' genres."""
    folds: FoldCount = 5
    """The weights and the penalty are learnt on the last of this many inner folds."""

    def fit(self, training: TrainingRatings, context: Context) -> FittedBlend:
        trial, weights = None, np.array([1.0, 0.0, 0.0])
        if inner := training.inner_fold(context, self.folds):
            trial = tune_als(self, inner, context)
            members = self._blended(trial, inner.training, weights)
            estimates = members.member_estimates(*training.ratings.pairs(inner.test), context.jobs)
            weights = learn_weights(estimates, training.ratings.values[inner.test])
        return self._blended(fit_als(self, training, context, trial), training, weights)

    def restore(self, matrix: RatingMatrix, state: State) -> FittedBlend:
        factors = FittedAls.restore(matrix, state["als"])
        weights = np.array([state["weights"][name] for name in MEMBERS])
        return self._blended(factors, None, weights)

    def _blended(
        self, factors: FittedAls, training: TrainingRatings | None, weights: Floats
    ) -> FittedBlend:
        neighbours = FittedKnn(self, factors.offsets, training)
        return FittedBlend(factors.offsets, neighbours, factors, weights)


@dataclass(frozen=True)
class FittedBlend(RatingPredictor):
    source = "blend"
    offsets: Offsets
    neighbours: FittedKnn
    factors: FittedAls
    weights: Floats
    """In the order of `MEMBERS`."""

    @property
    def members(self) -> tuple[RatingPredictor, ...]:
        return self.offsets, self.neighbours, self.factors

    def member_estimates(self, users: Integers, items: Integers, jobs: int) -> Floats:
        """Each member's estimates, as a matrix of pairs by members."""
        return np.column_stack([one.estimate(users, items, jobs).values for one in self.members])

    def own_estimates(self, users: Integers, items: Integers, jobs: int) -> Floats:
        # Not a matrix product, whose last digit may depend on the number of pairs.
        return np.asarray((self.member_estimates(users, items, jobs) * self.weights).sum(axis=1))

    def summands(self, user: int, item: int) -> list[Summand]:
        totals: dict[Summand, float] = {}
        for member, weight in zip(self.members, self.weights, strict=True):
            for part in member.summands(user, item):
                key = part._replace(amount=0.0)
                totals[key] = totals.get(key, 0.0) + weight * part.amount
        parts = [key._replace(amount=total) for key, total in totals.items()]
        return sorted(parts, key=lambda part: part.name == NEIGHBOUR)

    def describe(self) -> Output:
        shares = map("{} {:.2f}".format, MEMBERS, self.weights)
        table = {"member": list(MEMBERS), "weight": self.weights}
        return (
            Output({"blend": table}, summary={"Weights": aggregate_line(", ".join(shares))})
            | self.factors.describe()
        )

    def state(self) -> State:
        weights = dict(zip(MEMBERS, self.weights, strict=True))
        return {"als": self.factors.state(), "weights": weights}
