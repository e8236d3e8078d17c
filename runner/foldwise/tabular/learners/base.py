"""The input and output of the learners behind `auto`, `gam` and `gradient_boosting`.

A learner predicts margins, which is XGBoost's word for the linear predictor: an array of rows by
outputs, on the scale of the family's link.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from foldwise.core.arrays import Floats, Integers
from foldwise.core.context import Context
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.registry import Storable
from foldwise.core.results import Output, State
from foldwise.core.sql import maths
from foldwise.core.sql.dialects import no_sql
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.base import Design, Term
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.glm.matrix import StandardMatrix
from foldwise.tabular.sql.terms import SqlRows
from foldwise.targets.families import Family, Tweedie

GAUSSIAN = Tweedie("identity", 0)
_ROWS_PER_FOLD = 8000
"""With more than this many rows for each inner fold asked for, only some folds are fitted."""
_LONG_FOLDS, _LONG_HOLDOUT = (10, 50), 20_000
"""Such a table is cut into a number of folds in this range, each of about this many rows. That is
enough to choose rounds and weights, and leaves nearly all the rows to learn from."""
_GRID = 2.0**-14
"""The standardised response is rounded to this, so that a change of units alters no split."""


class Learner(Storable):
    """A fitted function from terms to margins. Its fields are arrays and numbers."""

    packages = ("foldwise.tabular.learners",)

    def margins(self, rows: EncodedRows) -> Floats:
        raise NotImplementedError

    def new_level_variance(self, X: Matrix) -> Floats:
        """The variance of each row's margin from the unknown effects of unseen levels."""
        return np.zeros(X.shape[0])

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        """`margins` in SQL, with an entry for each output."""
        fixes = [Fix.setting("model", name) for name in ("gradient_boosting", "gam")]
        raise no_sql(
            f"The {self.name.replace('_', ' ')} in this automatic ensemble",
            f"The nearest models that can are {fixes[0]} and {fixes[1]}.",
            *fixes,
        )

    def check(self) -> None:
        """Raise ValueError if stored fields could make compiled code read outside an array."""

    def describe(self, problem: Problem) -> Output:
        return Output()

    def state(self) -> State:
        return {"kind": self.name} | {k: v for k, v in vars(self).items() if not k.startswith("_")}

    @classmethod
    def restore(cls, state: State) -> Self:
        """The learner whose `state` this is. A field that is a state itself is another learner."""
        inner = {key: Learner.restore(own) for key, own in state.items() if isinstance(own, dict)}
        return super().restore(state | inner)


@dataclass(frozen=True)
class Sum(Learner):
    """Two learners whose margins are added."""

    name = "sum"

    first: Learner
    second: Learner

    def margins(self, rows: EncodedRows) -> Floats:
        return self.first.margins(rows) + self.second.margins(rows)

    def new_level_variance(self, X: Matrix) -> Floats:
        return self.first.new_level_variance(X) + self.second.new_level_variance(X)

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        pairs = zip(self.first.to_sql(rows), self.second.to_sql(rows), strict=True)
        return [first + second for first, second in pairs]

    def check(self) -> None:
        self.first.check()
        self.second.check()

    def state(self) -> State:
        return {"kind": self.name, "first": self.first.state(), "second": self.second.state()}


@dataclass(frozen=True)
class ResponseScale:
    """Converts margins to estimates in the target's own units."""

    family: Family
    centre: float = 0
    unit: float = 1
    """A number is fitted as `(y - centre) / unit`."""
    log_range: tuple[float, float] | None = None
    """If the logarithm of that is fitted instead, its least and greatest training values."""

    def estimates(self, margins: Floats) -> Floats:
        return self.centre + self.unit * self._means(margins)

    def sql_estimates(self, margins: list[Sql]) -> list[Sql]:
        if self.log_range is None:
            means = self.family.sql_estimates(margins)
        else:
            means = [maths.clipped(margins[0], *self.log_range).call("EXP(_0)")]
        return [float(self.centre) + float(self.unit) * mean for mean in means]

    def balanced(self, problem: Problem, held_out: Floats) -> ResponseScale:
        """On a log scale, correct the bias: make the held-out estimates sum to the actual total."""
        if self.log_range is None and self.family.link != "log":
            return self
        actual, weights = problem.response[problem.tested], problem.weights[problem.tested]
        actual, means = actual if self.log_range is None else np.exp(actual), self._means(held_out)
        ratio = float(weights @ actual / (weights @ means)) or 1
        if self.log_range is None and ratio != 1:
            # A log link is nearly unbiased already. So if only some rows were held out, shrink
            # the ratio toward 1 by as much as sampling error could explain.
            untested = 1 - len(actual) / len(problem.response)
            errors = weights * (actual - ratio * means) / (weights @ means)
            variance = untested * float(errors @ errors)
            ratio = 1 + (ratio - 1) * max(1 - variance / (ratio - 1) ** 2, 0)
        return replace(self, unit=self.unit * ratio)

    def _means(self, margins: Floats) -> Floats:
        if self.log_range is not None:
            return np.exp(np.clip(margins[:, 0], *self.log_range))
        with np.errstate(over="ignore"):
            return self.family.estimates(margins.T)

    def state(self) -> State:
        return vars(self) | {"family": self.family.state()}

    @classmethod
    def restore(cls, state: State) -> ResponseScale:
        return cls(
            Family.restore(state["family"]), state["centre"], state["unit"], state["log_range"]
        )


class InnerFold(NamedTuple):
    """One inner fold, as positions among a problem's rows."""

    train: Integers
    test: Integers


@dataclass(frozen=True)
class Problem:
    """One training set, with its response standardised, and its inner folds."""

    encoded: EncodedRows
    terms: tuple[Term, ...]
    scale: ResponseScale
    response: Floats
    weights: Floats
    """Scaled to a mean of 1."""
    folds: list[InnerFold]
    needs_refit: bool
    """Whether to refit on all rows, because the folds' fits miss too many rows or the latest ones.
    """
    seed: int
    base: Learner | None = field(default=None, kw_only=True)
    """An earlier model, to whose margins a learner adds its own."""
    offsets: tuple[Floats, ...] = field(default=(), kw_only=True)
    """The margins of `base` for every row: as fitted to the training rows of each fold in turn, and
    then to all the rows."""

    @classmethod
    def of(cls, design: Design, context: Context) -> Problem:
        """Make a problem with no inner folds."""
        scale, y, weights = _response(design)
        return cls(
            design.encoded,
            design.terms,
            scale,
            y,
            weights / weights.mean(),
            [],
            False,
            context.seed,
        )

    @classmethod
    def with_folds(cls, design: Design, context: Context, most: int) -> Problem:
        """Make a problem with up to `most` inner folds, and at least a third as many."""
        size, count, fitted = len(design.rows), max(most, 5), most
        if is_long := size > _ROWS_PER_FOLD * most:
            count = int(np.clip(size // _LONG_HOLDOUT, *_LONG_FOLDS))
            fitted = max(_ROWS_PER_FOLD * most * most // size, -(-most // 3))
        folds = context.inner_folds(design.rows, count)
        if is_ordered := any(len(fold.pool) < size for fold in folds):
            # The last folds of a time order have the most rows, and the latest.
            fitted = 1 if is_long else min(most, 2)
        folds = folds[-fitted:]
        positions = [InnerFold(*map(design.rows.searchsorted, (f.train, f.test))) for f in folds]
        return replace(
            cls.of(design, context),
            folds=positions,
            needs_refit=is_ordered or (most == 1 and not is_long),
        )

    @property
    def X(self) -> Matrix:
        return self.encoded.X

    @property
    def family(self) -> Family:
        return self.scale.family

    @cached_property
    def y(self) -> Floats:
        """Outputs by rows, as the family takes them."""
        return self.family.response(self.response)

    @cached_property
    def tested(self) -> Integers:
        """The test rows of each fold in turn."""
        return np.concatenate([np.empty(0, np.intp), *(fold.test for fold in self.folds)])

    @cached_property
    def start(self) -> Floats:
        """The margins of the intercept-only model."""
        means = self.y @ self.weights / len(self.weights)
        if self.family != GAUSSIAN:
            means = np.maximum(means, 0.5 / len(self.weights))  # A class may have no row.
        return self.family.linear(means[:, None])[:, 0]

    @cached_property
    def level_terms(self) -> Integers:
        """The terms that hold the level numbers of a text column."""
        return np.flatnonzero([term.levels for term in self.terms])

    def with_base(self, learner: Learner) -> Learner:
        """Complete a `learner` that was fitted to what `base` leaves."""
        return learner if self.base is None else Sum(self.base, learner)

    def first_margins(self, fold: int) -> Floats:
        """The margins of every row before a learner adds its own, for the fold of this number.

        The number after the last fold's stands for a fit to all the rows.
        """
        if self.offsets:
            return np.asarray(self.start + self.offsets[fold])
        return np.broadcast_to(self.start, (len(self.response), len(self.start)))

    @cached_property
    def first_held_out(self) -> Floats:
        """The `first_margins` of the rows `tested`."""
        parts = [self.first_margins(number)[fold.test] for number, fold in enumerate(self.folds)]
        return np.concatenate([np.empty((0, len(self.start))), *parts])

    def pearson(self, rows: Integers, eta: Floats) -> float:
        """Return Pearson's statistic of some rows, given their margins as outputs by rows."""
        means = self.family.means(eta)
        squares = (self.y[:, rows] - means) ** 2 / np.maximum(self.family.variance(means), 1e-12)
        return float(squares.sum(axis=0) @ self.weights[rows])

    def loss(self, rows: Integers, margins: Floats) -> float:
        """Return half the deviance of some rows, up to a constant."""
        with np.errstate(all="ignore"):
            losses = self.family.losses(self.y[:, rows], np.array(margins.T, np.float64))[0]
        return float(losses[0] @ self.weights[rows])

    def removable(self, loss: float) -> float:
        """Return how much of a `loss` on the `tested` rows a perfect model would remove."""
        return loss - self._perfect_loss

    def derivatives(self, rows: Integers) -> Callable[[Floats], tuple[Floats, Floats]] | None:
        """From the margins of `rows` to their gradients and curvatures, if not the family's."""
        return None

    @cached_property
    def _perfect_loss(self) -> float:
        rows, family = self.tested, self.family
        start = np.tile(self.start, (len(rows), 1))
        deviances = family.deviances(self.y[:, rows], family.means(start.T)).sum(axis=0)
        return float(self.loss(rows, start) - deviances @ self.weights[rows] / 2)

    def likelihood(self, rows: Integers, columns: Floats, known: Floats | None) -> Likelihood:
        """Return the likelihood of `rows` on unscaled `columns`, of which the first is constant.

        `known` is added to the margins, and has the shape (outputs, rows).
        """
        matrix = StandardMatrix.of_columns(columns[:, 1:])
        y = self.family.padded(self.y[:, rows])
        return Likelihood(matrix, self.family, y, self.weights[rows], None, known)

    def on_log_scale(self) -> Problem | None:
        """If the target is a right-skewed number, return the problem for `log(y - shift)`.

        The shift is the one that leaves the least skewness.
        """
        if self.family != GAUSSIAN or not _skewness(self.response) > 0.7:
            return None
        shifts = self.response.min() - np.geomspace(0.05, 5, 15)
        shift = min(shifts, key=lambda shift: abs(_skewness(np.log(self.response - shift))))
        logs, scale = np.log(self.response - shift), self.scale
        log_range = float(logs.min()), float(logs.max())
        scale = replace(scale, centre=scale.centre + scale.unit * shift, log_range=log_range)
        return replace(self, scale=scale, response=logs)


class LearnerResult(NamedTuple):
    learner: Learner
    held_out: Floats
    """The out-of-fold margins of the rows `Problem.tested`."""


def _response(design: Design) -> tuple[ResponseScale, Floats, Floats]:
    target, y, weights = design.target, design.y, design.row_weights
    if target.class_values or "logit" in target.links:
        return ResponseScale(target.glm_family()), y, weights
    power = target.variance_power
    if design.exposure is not None:
        # The deviance of an amount is that of its rate under this weight.
        y, weights = y / design.exposure, weights * design.exposure ** (2 - power)
    mean = float(np.average(y, weights=weights))
    if power:
        return ResponseScale(Tweedie("log", power), 0, mean), y / mean, weights
    unit = float(np.sqrt(np.average((y - mean) ** 2, weights=weights))) or 1
    return (
        ResponseScale(GAUSSIAN, mean, unit),
        np.round((y - mean) / (unit * _GRID)) * _GRID,
        weights,
    )


def _skewness(values: Floats) -> float:
    centred = values - values.mean()
    return float((centred**3).mean() / (centred.std() ** 3 or 1))
