"""The input and output of the learners behind `auto`, `gam` and `gradient_boosting`.

A learner predicts margins, which is XGBoost's word for the linear predictor: an array of rows by
outputs, on the scale of the family's link.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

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
"""With more than this many rows for each inner fold asked for, one holdout is used instead."""
_GRID = 2.0**-14
"""The standardised response is rounded to this, so that a change of units alters no split."""


class Learner(Storable):
    """A fitted function from terms to margins. Its fields are arrays and numbers."""

    packages = ("foldwise.tabular.learners",)

    def margins(self, rows: EncodedRows) -> Floats:
        raise NotImplementedError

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
        """Make a problem with up to `most` inner folds. A long table holds out a tenth."""
        is_long = len(design.rows) > _ROWS_PER_FOLD * most
        folds = context.inner_folds(design.rows, 10 if is_long else max(most, 5))
        is_ordered = any(len(fold.pool) < len(design.rows) for fold in folds)
        # The last folds of a time order have the most rows, and the latest.
        folds = folds[-1 if is_long else -min(most, 2) if is_ordered else -most :]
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

    def likelihood(self, rows: Integers, columns: Floats) -> Likelihood:
        """Return the likelihood of `rows` on unscaled `columns`, of which the first is constant."""
        matrix = StandardMatrix.of_columns(columns[:, 1:])
        y = self.family.padded(self.y[:, rows])
        return Likelihood(matrix, self.family, y, self.weights[rows], None)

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
