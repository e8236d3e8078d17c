"""Biased matrix factorisation, by alternating least squares."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from foldwise.config.settings import Between, Count, Positive
from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import Output, State, aggregate_line
from foldwise.core.wording import shown
from foldwise.ratings.inputs.matrix import RatingCounts, RatingMatrix, SparseRows
from foldwise.ratings.inputs.side_features import SideFeatures, side_features
from foldwise.ratings.inputs.training import InnerFold, TrainingRatings
from foldwise.ratings.models.base import Offsets, RatingPredictor, Summand
from foldwise.ratings.models.bias import WithOffsets
from foldwise.ratings.models.inner_search import Attempt, learn_weights, line_search

_STEPS = 3
"""Conjugate gradient steps per vector and sweep."""
_OFFSET_PENALTY = 5.0
"""The ridge penalty on the user and item offsets that are fitted with the factors."""
_PRIOR_PENALTY = 50.0
"""The ridge penalty for regressing the vectors on their side features. For the origin of these
values, see "Where the defaults came from" in docs/methods/recommenders.md."""
_FIRST_SWEEPS, _FURTHER_SWEEPS = 3, 2
"""The sweeps for the first penalty that `auto` tries, and for each warm-started one after it."""


class FactorisationSettings(WithOffsets):
    """The settings of a matrix factorisation, which `als` and `blend` share."""

    factors: Annotated[int, Between(1, 1000)] = 30
    """The length of each user's and item's hidden vector."""
    penalty: Positive | Literal["auto"] = "auto"
    """The ridge penalty on those vectors, with ratings measured in standard deviations of the bias
    model's errors. `auto` chooses it on an inner fold."""
    sweeps: Count = 8
    """How many times the users and then the items are refitted; half as many after a search."""
    traits: bool = False
    """Whether to also learn from who rated what, how much, and the items' genres."""

    def memory(self, counts: RatingCounts) -> float:
        width = self.factors + (60 if self.traits else 2)
        return super().memory(counts) + 48 * sum(counts.shape) * width + 50 * counts.size


class Als(FactorisationSettings):
    """Offsets plus the product of a user's and an item's hidden vectors."""

    name = "als"
    meaning = "tastes learnt from who rated what"
    default_space: ClassVar[dict[str, object]] = {
        "factors": [10, 30, 90],
        "penalty": "tag(log, interval(2.0, 300.0))",
    }

    def fit(self, training: TrainingRatings, context: Context) -> FittedAls:
        if self.penalty != "auto" or not (inner := training.inner_fold(context)):
            return fit_als(self, training, context)
        trial, ratings = tune_als(self, inner, context), training.ratings
        pairs = ratings.pairs(inner.test)
        estimates = np.column_stack([one.estimate(*pairs).values for one in (trial.offsets, trial)])
        share = np.clip(learn_weights(estimates, ratings.values[inner.test])[1], 0, 1)
        return fit_als(self, training, context, trial).shrunk_to_bias(share)

    def restore(self, matrix: RatingMatrix, state: State) -> FittedAls:
        return FittedAls.restore(matrix, state)


@dataclass(frozen=True)
class FittedAls(RatingPredictor):
    """The global mean plus `users[user] @ items[item]`."""

    source = "factors"
    offsets: Offsets
    users: Floats
    items: Floats
    names: list[str]
    """For each column of the vectors, the summand that it contributes to."""
    penalty: float | None = None
    """The penalty that was used. It is not stored, so a restored model has None."""

    def own_estimates(self, users: Integers, items: Integers, jobs: int) -> Floats:
        from foldwise.ratings.kernels.factors import products

        found = np.empty(len(users))
        products(self.users, self.items, users.astype(np.int32), items.astype(np.int32), found)
        return self.offsets.mean + found

    def summands(self, user: int, item: int) -> list[Summand]:
        if not self.offsets.matrix.knows(np.array(user), np.array(item)):
            return self.offsets.summands(user, item)
        terms, names = self.users[user] * self.items[item], np.array(self.names)
        parts = [Summand(name, terms[names == name].sum()) for name in dict.fromkeys(self.names)]
        return [Summand("global mean", self.offsets.mean), *parts]

    def shrunk_to_bias(self, share: float) -> FittedAls:
        """Return `share` times this model plus 1 - `share` times the bias model."""
        offsets, rest = self.offsets, 1 - share
        users = [share * self.users, rest * offsets.users, np.ones(len(self.users))]
        items = [self.items, np.ones(len(self.items)), rest * offsets.items]
        names = [*self.names, "user offset", "item offset"]
        return replace(
            self, users=np.column_stack(users), items=np.column_stack(items), names=names
        )

    def describe(self) -> Output:
        return Output(summary={"Penalty": aggregate_line(shown(self.penalty))})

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
    """The users' or the items' vectors. The `fixed` columns are side features, never refitted."""

    rows: SparseRows
    vectors: Floats
    fixed: Flags
    priors: Floats
    """What each vector is shrunk towards."""

    def refit(self, other: _Side, penalty: float, jobs: int) -> None:
        """Update each vector by ridge regression on the `other` side's vectors."""
        from foldwise.ratings.kernels.factors import refit_vectors

        free = np.where(self.fixed, 0.0, 1.0)

        def refit_chunk(rows: SparseRows, span: slice) -> None:
            own = self.priors[span], self.vectors[span], np.zeros((3, len(free)))
            refit_vectors(rows, other.vectors, free, penalty, _STEPS, *own)

        self.rows.for_each_chunk(refit_chunk, jobs)

    def learn_priors(self) -> None:
        """Shrink each vector towards what its side features predict, instead of towards 0."""
        features, projection = self._regression
        np.matmul(features, projection @ self.vectors, out=self.priors)

    @cached_property
    def _regression(self) -> tuple[Floats, Floats]:
        """The side features, and the matrix that maps vectors to ridge coefficients on them."""
        features = self.vectors[:, self.fixed]
        seen = features * (self.rows.counts > 0)[:, None]
        gram = seen.T @ seen + _PRIOR_PENALTY * np.eye(seen.shape[1])
        return features, np.linalg.inv(gram) @ seen.T


def tune_als(model: FactorisationSettings, inner: InnerFold, context: Context) -> FittedAls:
    """Search for the penalty with the lowest error on the inner fold, and return its fit."""
    training, ratings = inner.training, inner.training.ratings
    if model.penalty != "auto":
        return fit_als(model, training, context)
    pairs, actual = ratings.pairs(inner.test), ratings.values[inner.test]

    def attempt(penalty: float, start: FittedAls | None) -> tuple[float, FittedAls]:
        sweeps = _FURTHER_SWEEPS if start else _FIRST_SWEEPS
        fitted = _factorise(model, training, penalty, sweeps, start, context)
        return float(np.mean((fitted.estimate(*pairs).values - actual) ** 2)), fitted

    # Too high a penalty shrinks the factors to nothing, from where they are slow to grow again.
    low = _default_penalty(training.matrix) / 2
    best = line_search(attempt, Attempt(low, *attempt(low, None)), factor=2)
    return replace(best.fitted, penalty=best.value)


def fit_als(
    model: FactorisationSettings,
    training: TrainingRatings,
    context: Context,
    trial: FittedAls | None = None,
) -> FittedAls:
    """Fit the model. With `penalty=auto` it continues from `trial`, which `tune_als` gave."""
    if model.penalty != "auto":
        penalty, sweeps, start = float(model.penalty), model.sweeps, None
    elif trial and trial.penalty:
        penalty, sweeps, start = trial.penalty, (model.sweeps + 1) // 2, trial
    else:
        penalty, sweeps, start = _default_penalty(training.matrix), model.sweeps, None
    return _factorise(model, training, penalty, sweeps, start, context)


def _factorise(
    model: FactorisationSettings,
    training: TrainingRatings,
    penalty: float,
    sweeps: int,
    start: FittedAls | None,
    context: Context,
) -> FittedAls:
    """Run alternating least squares, warm-started from `start` if it is given."""
    offsets = model.offsets(training)
    matrix, mean = offsets.matrix, offsets.mean
    unit = float(matrix.by_user.shifted(mean + offsets.users, offsets.items).values.std()) or 1.0
    # An offset is the coefficient of a constant column. The constant sets the offset's penalty.
    constant = np.sqrt(penalty / _OFFSET_PENALTY)
    of_users: SideFeatures = {"item offset": np.full((matrix.shape[0], 1), constant)}
    of_items: SideFeatures = {"user offset": np.full((matrix.shape[1], 1), constant)}
    if model.traits:
        more = side_features(training, context.seed)
        of_users, of_items = of_users | more[0], of_items | more[1]
    names = [name for name, block in (of_items | of_users).items() for _ in block.T]
    names += ["factors"] * model.factors

    def side(rows: SparseRows, features: SideFeatures) -> _Side:
        vectors, fixed = np.zeros((len(rows.counts), len(names))), np.isin(names, list(features))
        vectors[:, fixed] = np.hstack(list(features.values()))
        scaled = rows._replace(values=(rows.values - mean) / unit)
        return _Side(scaled, vectors, fixed, np.zeros(vectors.shape))

    users, items = side(matrix.by_user, of_users), side(matrix.by_item, of_items)
    if start is None:
        random = np.random.RandomState(context.seed)
        items.vectors[:, -model.factors :] = random.normal(0, 0.1, (matrix.shape[1], model.factors))
    else:
        for own, vectors in (users, start.users / unit), (items, start.items):
            np.copyto(own.vectors, vectors, where=~own.fixed)
            if model.traits:
                own.learn_priors()
    for _ in range(sweeps):
        for own, other in (users, items), (items, users):
            own.refit(other, penalty, context.jobs)
            if model.traits:
                own.learn_priors()
    return FittedAls(offsets, unit * users.vectors, items.vectors, names, penalty)


def _default_penalty(matrix: RatingMatrix) -> float:
    """A rule of thumb for the penalty, which grows with the ratings per user and per item."""
    per_user, per_item = (c[c > 0].mean() for c in (matrix.user_counts, matrix.item_counts))
    return float(4.3 * (per_user * per_item) ** 0.2)
