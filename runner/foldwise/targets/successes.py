"""Successes out of a known number of trials: a binomial target."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

from foldwise.core.arrays import Arrays, Floats
from foldwise.core.errors import needless
from foldwise.core.lazy import np, pd, special
from foldwise.core.results import Output, aggregate_line
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql
from foldwise.metrics.base import Metric
from foldwise.metrics.deviance import Deviance
from foldwise.metrics.percentages import MeanAbsolutePercentageError
from foldwise.targets.base import Target, TargetRequest, nothing_to_learn
from foldwise.targets.families import Binomial, Family
from foldwise.targets.number import Number


@dataclass(frozen=True)
class Successes(Number):
    """A row's outcome is the share of its trials that succeeded, and its weight is their number.

    A model estimates the probability that one trial succeeds, so new rows need no trials.
    """

    name = "successes"
    description = "a count of successes out of dataset.trials"
    main_metric = "deviance"
    default_model = "glm"
    claim_order = 9
    has_intervals = False
    is_transformable = False
    borrows_metrics_of: ClassVar[tuple[str, ...]] = ("amount", "number")

    trials: str
    """The column of the numbers of trials."""
    floor: float
    """The least probability that is predicted of either outcome: half a trial among all of them."""

    @classmethod
    def claims(cls, request: TargetRequest) -> bool:
        return request.data.dataset.trials is not None

    @classmethod
    def from_data(cls, request: TargetRequest) -> Target:
        if request.family not in ("auto", "binomial"):
            raise needless(
                f"model.family={request.family}",
                "does not apply, since dataset.trials makes a binomial model (for a rate, name the "
                "trials as dataset.exposure)",
            )
        trials = str(request.data.dataset.trials)
        return cls(trials, 0.5 / float(request.data.frame[trials].sum()))

    def read_actual(self, frame: pd.DataFrame, name: str) -> Floats:
        if self.trials not in frame:
            return np.full(len(frame), np.nan)
        trials = self.encode(frame[self.trials])
        return self.encode(frame[name]) / np.where(trials > 0, trials, np.nan)

    def check_training_set(self, actual: Floats) -> None:
        if not actual.any() or (actual == 1).all():
            raise nothing_to_learn(len(actual), "successes" if actual.any() else "0")

    @property
    def links(self) -> tuple[str, ...]:
        return ("logit", "probit", "cloglog")

    def glm_family(self, link: str | None = None) -> Family:
        return BinomialShares(link or "logit")

    @property
    def is_least_squares(self) -> bool:
        return False

    @property
    def likelihood_measure(self) -> str:
        return "probability"

    def prediction(self, estimates: Floats) -> Arrays:
        return {"predicted": np.clip(estimates, self.floor, 1 - self.floor)}

    def sql_prediction(self, estimates: list[Sql], threshold: float | None) -> dict[str, Sql]:
        return {"predicted": maths.clipped(estimates[0], self.floor, 1 - self.floor)}

    def leave_one_out_baseline(self, actual: Floats, weights: Floats | None) -> Arrays | None:
        return None  # No model of a family has a closed form.

    def configured(self, metric: Metric) -> Metric:
        if isinstance(metric, MeanAbsolutePercentageError):
            return replace(metric, expects_zeros=True)
        return replace(metric, power=None) if isinstance(metric, Deviance) else metric

    @property
    def baseline_description(self) -> str:
        return "always guessing the overall share of successes"

    def describe(self, actual: Floats) -> Output:
        line = f"binomial, out of {self.trials}. Predictions and scores are per trial"
        return Output(summary={"Family": aggregate_line(line)})


@dataclass(frozen=True)
class BinomialShares(Binomial):
    """The binomial family of shares of several trials. A row's weight is its number of trials."""

    name = "binomial_shares"
    has_dispersion = True

    def padded(self, y: Floats) -> Floats:
        return super().padded(y) if not y.any() or (y == 1).all() else y

    def estimates(self, eta: Floats) -> Floats:
        return np.asarray(self.means(eta)[0])

    def sql_estimates(self, eta: list[Sql]) -> list[Sql]:
        return super().sql_estimates(eta)[1:]

    def log_likelihoods(self, y: Floats, means: Floats, weights: Floats, scale: float) -> Floats:
        successes, failures = weights * y, weights * (1 - y)
        ways = -np.log1p(weights) - special.betaln(successes + 1, failures + 1)
        return np.asarray(
            ways + special.xlogy(successes, means) + special.xlog1py(failures, -means)
        )
