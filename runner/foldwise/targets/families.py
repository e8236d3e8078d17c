"""The likelihood families of generalised linear models.

`y`, the linear predictor `eta` and the means all have the shape (outputs, rows), after any leading
axes that hold several fits. Only the multinomial family has more than one output.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, special
from foldwise.core.registry import Storable
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql
from foldwise.metrics.deviance import unit_deviances
from foldwise.targets.links import LINKS

_LARGEST_EXPONENT = 700
"""`exp` overflows a float64 just above 709."""
_NEARLY_POISSON = 1e-6
"""The smallest negative binomial dispersion. At this value the family is in effect Poisson."""


@dataclass(frozen=True)
class Family(Storable):
    """A distribution of the target around its mean, with the name of its link function."""

    packages = ("foldwise.targets",)
    extra_parameters: ClassVar[int] = 0
    """The number of parameters that it estimates beside the coefficients, for AIC and BIC."""
    has_dispersion: ClassVar[bool] = True
    """Whether Pearson's statistic measures dispersion. For one class per row it does not."""

    link: str

    @property
    def outputs(self) -> int:
        """The number of linear predictors."""
        return 1

    @property
    def has_scale(self) -> bool:
        """Whether the variance has a scale parameter that is estimated from the residuals."""
        return False

    @property
    def is_canonical(self) -> bool:
        """Whether the link is canonical, so that the observed and expected information are
        equal."""
        return self.link == "logit"

    def response(self, actual: Floats) -> Floats:
        """Convert the target's `actual` to `y`."""
        return actual[None]

    def padded(self, y: Floats) -> Floats:
        """Add half a row of any outcome that `y` lacks, so that the intercept stays finite."""
        return y if y.any() else y + 0.5 / y.shape[1]

    def means(self, eta: Floats) -> Floats:
        """Apply the inverse link to `eta`."""
        return LINKS[self.link].mean(eta)

    def linear(self, means: Floats) -> Floats:
        """Apply the link to `means`."""
        return LINKS[self.link].linear(means)

    def estimates(self, eta: Floats) -> Floats:
        """Convert `eta` to the estimates that `Target.prediction` takes."""
        return np.asarray(self.means(eta)[0])

    def sql_estimates(self, eta: list[Sql]) -> list[Sql]:
        """`estimates` in SQL. `eta` has an entry for each output."""
        return [LINKS[self.link].sql_mean(eta[0])]

    def variance(self, means: Floats) -> Floats:
        """The variance function at `means`."""
        raise NotImplementedError

    def deviances(self, y: Floats, means: Floats) -> Floats:
        """The unit deviance of each value of `y` from its mean in `means`."""
        raise NotImplementedError

    def log_likelihoods(self, y: Floats, means: Floats, weights: Floats, scale: float) -> Floats:
        """The weighted log-likelihood of each row. `scale` is the variance's scale parameter."""
        return -weights * self.deviances(y, means) / 2

    def losses(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Half of each unit deviance, up to a term in `y` alone, and its derivative in `eta`."""
        means = self.means(eta)
        slopes = (means - y) * LINKS[self.link].slope(eta) / self.variance(means)
        return self.deviances(y, means) / 2, slopes

    def information(self, eta: Floats) -> Floats:
        """The Fisher information about `eta`, with the shape (outputs, outputs, rows)."""
        return (LINKS[self.link].slope(eta) ** 2 / self.variance(self.means(eta)))[None]

    def curvatures(self, y: Floats, eta: Floats) -> Floats:
        """The larger of the observed and expected information. Fisher scoring alone can
        oscillate."""
        expected = self.information(eta)
        if self.is_canonical:
            return expected
        return np.fmax(self.observed_information(y, eta), expected)

    def observed_information(self, y: Floats, eta: Floats) -> Floats:
        """The losses' second derivatives in `eta`, by central differences. They may be negative."""
        step = self.nudge(eta)
        return ((self.losses(y, eta + step)[1] - self.losses(y, eta - step)[1]) / (2 * step))[None]

    def nudge(self, eta: Floats) -> Floats:
        """A finite-difference step for `eta`. It is relative where `eta` has the target's units."""
        return 1e-5 * (np.abs(eta) + 1e-100 if self.link in ("identity", "inverse") else np.ones(1))

    def mean_slopes(self, eta: Floats) -> Floats:
        """The derivative of each mean in each `eta`, with the shape (outputs, outputs, rows)."""
        return LINKS[self.link].slope(eta)[None]

    def refitted(self, y: Floats, means: Floats, weights: Floats) -> Family:
        """A copy whose extra parameters are the maximum-likelihood ones, given `y` and `means`."""
        return self


@dataclass(frozen=True)
class Tweedie(Family):
    """The variance grows as `mean ** power`: 0 is Gaussian, 1 Poisson and 2 gamma."""

    name = "tweedie"

    power: float

    @property
    def has_scale(self) -> bool:
        return self.power != 1

    @property
    def is_canonical(self) -> bool:
        return (self.power, self.link) in ((0, "identity"), (1, "log"), (2, "inverse"))

    def variance(self, means: Floats) -> Floats:
        return means**self.power

    def deviances(self, y: Floats, means: Floats) -> Floats:
        return unit_deviances(y, means, self.power)

    def losses(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        if self.link != "log" or self.power == 0:
            return super().losses(y, eta)
        if self.power == 1:
            means = np.exp(eta)
            return means - y * eta, means - y
        falling, rising = self._log_parts(y, eta)
        if self.power == 2:
            return falling + eta, rising - falling
        return falling / (self.power - 1) + rising / (2 - self.power), rising - falling

    def curvatures(self, y: Floats, eta: Floats) -> Floats:
        if self.link != "log" or self.power == 0:
            return super().curvatures(y, eta)
        falling, rising = self._log_parts(y, eta)
        return ((self.power - 1) * falling + (2 - self.power) * rising)[None]

    def log_likelihoods(self, y: Floats, means: Floats, weights: Floats, scale: float) -> Floats:
        """The saturated model's log-likelihood, minus half the scaled deviance."""
        precisions, power = weights / scale, self.power
        if power == 0:
            perfect = np.log(precisions / (2 * np.pi)) / 2
        elif power == 1:
            perfect = weights * (special.xlogy(y, y) - y - special.gammaln(y + 1))
        elif power == 2:
            perfect = precisions * (np.log(precisions) - 1) - special.gammaln(precisions)
            perfect = perfect - np.log(y)
        else:
            # A Poisson number of gamma amounts, summed by Wright's function (Dunn and Smyth, 2005).
            shape, size = (2 - power) / (power - 1), np.where(y > 0, y, 1)
            argument = (size / (power - 1)) ** shape * precisions ** (1 + shape) / (2 - power)
            exponent = precisions * size ** (2 - power) / ((1 - power) * (2 - power))
            density = special.log_wright_bessel(shape, 0, argument) - np.log(size) + exponent
            perfect = np.where(y > 0, density, 0)
        return np.asarray(perfect - precisions * self.deviances(y, means) / 2)

    def _log_parts(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The two terms of the loss under the log link: one falls with `eta` and one rises."""
        return y * np.exp((1 - self.power) * eta), np.exp((2 - self.power) * eta)


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """Counts with the variance `mean + dispersion * mean ** 2`."""

    name = "negative_binomial"
    extra_parameters = 1

    dispersion: float = _NEARLY_POISSON

    def variance(self, means: Floats) -> Floats:
        return means + self.dispersion * means**2

    def deviances(self, y: Floats, means: Floats) -> Floats:
        size = 1 / self.dispersion
        excess = (y + size) * np.log1p((y - means) / (means + size))
        return np.asarray(2 * np.asarray(special.xlogy(y, y / means) - excess))

    def curvatures(self, y: Floats, eta: Floats) -> Floats:
        if self.link != "log":
            return super().curvatures(y, eta)
        means = np.exp(eta)
        return (means * (1 + self.dispersion * y) / (1 + self.dispersion * means) ** 2)[None]

    def log_likelihoods(self, y: Floats, means: Floats, weights: Floats, scale: float) -> Floats:
        size = 1 / self.dispersion
        ways = -special.betaln(size, y + 1) - np.log(y + size)
        chances = special.xlogy(y, means / (means + size)) - size * np.log1p(means / size)
        return np.asarray(weights * (ways + chances))

    def refitted(self, y: Floats, means: Floats, weights: Floats) -> Family:
        from scipy.optimize import brentq

        counts, which = np.unique(y[0], return_inverse=True)
        totals = np.bincount(which, weights)

        def score(log_dispersion: float) -> float:
            size = np.exp(-log_dispersion)
            by_count = special.digamma(counts + size) - special.digamma(size)
            by_row = (means - y) / (means + size) - np.log1p(means / size)
            return float(totals @ by_count + by_row[0] @ weights)

        low, high = np.log(_NEARLY_POISSON), -np.log(_NEARLY_POISSON)
        if score(low) >= 0 or score(high) <= 0:
            return NegativeBinomial(self.link)
        return NegativeBinomial(self.link, float(np.exp(brentq(score, low, high, xtol=1e-10))))


@dataclass(frozen=True)
class Binomial(Family):
    """Two classes. The mean is the probability of the second."""

    name = "binomial"
    has_dispersion = False

    def padded(self, y: Floats) -> Floats:
        return y - 0.5 / y.shape[1] if y.all() else super().padded(y)

    def estimates(self, eta: Floats) -> Floats:
        positive = self.means(eta)[0]
        return np.stack([1 - positive, positive]).T

    def sql_estimates(self, eta: list[Sql]) -> list[Sql]:
        positive = super().sql_estimates(eta)[0].named("probability")
        return [1.0 - positive, positive]

    def variance(self, means: Floats) -> Floats:
        return means * (1 - means)

    def deviances(self, y: Floats, means: Floats) -> Floats:
        if (y == (y > 0)).all():  # With no prior in `y`, one logarithm a row is enough.
            with np.errstate(divide="ignore"):
                return np.asarray(-2 * np.log(np.abs(1 - y - means)))
        return np.asarray(
            2 * np.asarray(special.rel_entr(y, means) + special.rel_entr(1 - y, 1 - means))
        )

    def losses(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        if self.link != "logit":
            return super().losses(y, eta)
        # Most of a fit's time is spent here, so the arrays are reused.
        odds = np.minimum(eta, _LARGEST_EXPONENT)
        total = np.exp(odds, out=odds) + 1
        odds /= total
        odds -= y
        losses = np.maximum(np.log(total, out=total), eta, out=total)
        losses -= y * eta
        return losses, odds

    def information(self, eta: Floats) -> Floats:
        return self.mean_slopes(eta) if self.link == "logit" else super().information(eta)


@dataclass(frozen=True)
class Multinomial(Family):
    """More than two classes, with an output for each."""

    name = "multinomial"
    has_dispersion = False

    classes: int

    @property
    def outputs(self) -> int:
        return self.classes

    def response(self, actual: Floats) -> Floats:
        return np.asarray(actual == np.arange(self.classes)[:, None], float)

    def padded(self, y: Floats) -> Floats:
        extra = np.where(y.any(axis=1, keepdims=True), 0, 0.5 / y.shape[1])
        return np.asarray((y + extra) / (1 + extra.sum())) if extra.any() else y

    def means(self, eta: Floats) -> Floats:
        odds = np.exp(eta - eta.max(axis=-2, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-2, keepdims=True))

    def linear(self, means: Floats) -> Floats:
        return np.log(means / means[:1])

    def estimates(self, eta: Floats) -> Floats:
        return self.means(eta).T

    def sql_estimates(self, eta: list[Sql]) -> list[Sql]:
        return maths.softmax(eta)

    def variance(self, means: Floats) -> Floats:
        """The denominator of Pearson's chi-square statistic."""
        return means

    def deviances(self, y: Floats, means: Floats) -> Floats:
        return np.asarray(2 * np.asarray(special.rel_entr(y, means)))

    def losses(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        eta = eta - eta.max(axis=-2, keepdims=True)
        odds = np.exp(eta)
        total = odds.sum(axis=-2, keepdims=True)
        return np.log(total) - (y * eta).sum(axis=-2, keepdims=True), odds / total - y

    def information(self, eta: Floats) -> Floats:
        means = self.means(eta)
        return np.asarray(means[:, None] * (np.eye(self.classes)[:, :, None] - means))

    def mean_slopes(self, eta: Floats) -> Floats:
        return self.information(eta)


@dataclass(frozen=True)
class OneAgainstRest(Multinomial):
    """One-vs-rest logistic curves, normalised to sum to 1. It is used only to predict."""

    name = "one_against_rest"

    def means(self, eta: Floats) -> Floats:
        return super().means(-np.logaddexp(0, -eta))

    def sql_estimates(self, eta: list[Sql]) -> list[Sql]:
        # These are the curves' logarithms, which stay apart where the curves all but vanish.
        eta = [own.named("score") for own in eta]
        tails = (maths.log(1.0 + maths.bounded_exp(-own.call("ABS(_0)"))) for own in eta)
        return maths.softmax([maths.least(a, 0.0) - b for a, b in zip(eta, tails, strict=True)])
