"""The tests of the instruments, which all rest on the reduced form.

The reduced form regresses each endogenous term, and the target, on the controls and the
instruments. Every test here asks whether the instruments explain some combination of those columns.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

from foldwise.parts import Covariance, Floats, Inference, JointTest, linalg, np

_LEVEL = 0.05
_DIRECTIONS = 16
"""The Anderson-Rubin test is tried at this many slopes, to find where it starts to reject."""
_HALVINGS = 42
"""These find each end of the interval to about 13 digits."""


@dataclass(frozen=True)
class ReducedForm:
    """Its columns are the endogenous terms, and last the structural residual."""

    effects: Floats
    """The instruments by the columns: the slopes on the instruments, once those are made
    orthonormal to the controls and to one another."""
    products: Floats
    """The cross-products of the columns' residuals."""
    meats: Floats
    """For each pair of columns, the covariance of their effects, as in `Covariance.meats`."""
    covariance: Covariance
    """That of any one column. Only its meats depend on which."""

    @classmethod
    def of(cls, fits: list[Inference], control_count: int) -> ReducedForm:
        """Combine the `fits` of each column to the same controls and instruments."""
        first = fits[0]
        controls = int(first.solution.factor.kept[:control_count].sum())
        effects = np.column_stack([fit.solution.factor.R[controls:, -1] for fit in fits])
        residuals = np.array([fit.residuals for fit in fits])
        products = residuals @ residuals.T
        meats = np.zeros((len(fits), len(fits), *first.covariance.meats.shape))
        for at, fit in enumerate(fits):
            meats[at, at] = fit.covariance.meats
        # A meat is quadratic in the residuals, so that of a sum gives the cross term.
        for i, j in combinations(range(len(fits)), 2):
            if ratio := np.sqrt(products[i, i] / (products[j, j] or np.inf)):
                summed = first.covariance_for(residuals[i] + ratio * residuals[j]).meats
                cross = (summed - meats[i, i] - ratio**2 * meats[j, j]) / (2 * ratio)
                meats[i, j] = meats[j, i] = cross
        return cls(effects, products, meats, first.covariance)

    def strength(self, term: int) -> JointTest:
        """The first stage's F. With other endogenous terms it is Sanderson and Windmeijer's."""
        others = np.delete(np.eye(len(self.products))[:, :-1], term, axis=1)
        weights = np.eye(len(self.products))[term]
        explained = self.effects @ others
        weights -= others @ np.linalg.lstsq(explained, self.effects[:, term])[0]
        return self._test(weights, explained)

    def partial_r2(self, term: int) -> float:
        """The share that the instruments explain of what the controls leave of a term."""
        explained = float(self.effects[:, term] @ self.effects[:, term])
        return explained / (explained + float(self.products[term, term]))

    def overidentification(self) -> JointTest:
        """Basmann's test that the instruments do not explain the structural residual."""
        return self._test(np.eye(len(self.products))[-1], self.effects[:, :-1])

    def anderson_rubin(self, term: int, shift: float) -> float:
        """The p-value of the hypothesis that a term's slope is its estimate plus `shift`.

        Any other endogenous terms take the slopes that agree best with it, which are LIML's.
        """
        weights = self._units[:, -1] - shift * np.eye(len(self.products))[term] / self._spreads[-1]
        weights /= np.linalg.norm(weights * self._spreads)
        others = np.delete(self._units[:, :-1], term, axis=1)
        if others.size:
            weights = self._extremes(np.column_stack([weights, others]))[:, -1]
            # Take out of the others what their noise shares with that of the tested column.
            shared = weights @ self.products
            others = others - np.outer(weights, shared @ others) / (shared @ weights or np.inf)
        return self._test(weights, self.effects @ others).p_value

    def confidence_set(self, term: int, scale: float) -> list[tuple[float, float]] | None:
        """The shifts that `anderson_rubin` accepts, as intervals. None if there is no valid test.

        The set may be empty, or reach infinity. `scale` is about the slope's standard error.
        """

        def excess(angle: float) -> float:
            return self.anderson_rubin(term, scale * float(np.tan(angle))) - _LEVEL

        if not scale > 0:
            return None
        # Under classic errors the p-value is monotonic between these, and otherwise nearly so.
        turns = self._extremes(self._units)
        with np.errstate(divide="ignore", invalid="ignore"):
            turns = np.nan_to_num(np.arctan(-turns[term] / turns[-1] / scale))
        angles = np.union1d(turns, np.linspace(-np.pi / 2, np.pi / 2, _DIRECTIONS + 1))
        if np.isnan(found := np.array([excess(angle) for angle in angles])).any():
            return None
        is_held = found > 0
        ends = [-np.inf] if is_held[0] else []
        for at in np.flatnonzero(np.diff(is_held)):
            ends.append(scale * float(np.tan(_crossing(excess, angles[at], angles[at + 1]))))
        return list(pairwise([*ends, np.inf]))[::2]

    @cached_property
    def _spreads(self) -> Floats:
        squares = self.products.diagonal() + np.square(self.effects).sum(axis=0)
        return np.sqrt(np.where(squares > 0, squares, 1))

    @property
    def _units(self) -> Floats:
        """The weights that give each column alone, at a length of 1."""
        return np.diag(1 / self._spreads)

    def _extremes(self, basis: Floats) -> Floats:
        """The canonical combinations of the weights in `basis`. The least explained is last."""
        left, explained = basis.T @ self.products @ basis, self.effects @ basis
        shares, vectors = np.linalg.eig(np.linalg.pinv(left + explained.T @ explained) @ left)
        return np.asarray(basis @ vectors.real[:, shares.real.argsort()])

    def _test(self, weights: Floats, allowed: Floats) -> JointTest:
        """Test that the effects of a combination of the columns lie in the span of `allowed`."""
        count, rank = len(self.effects), self.covariance.root.shape[1]
        free = linalg.qr(allowed)[0][:, allowed.shape[1] :].T if allowed.size else np.eye(count)
        meats = np.einsum("i,j,ij...->...", weights, weights, self.meats)
        contrasts = np.hstack([np.zeros((len(free), rank - count)), free])
        covariance = self.covariance.with_meats(meats)
        return covariance.joint_test(free @ self.effects @ weights, contrasts)


def _crossing(function: Callable[[float], float], low: float, high: float) -> float:
    """Where `function` changes sign, by bisection, which is quicker than importing SciPy's."""
    starts_above = function(low) > 0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if (function(middle) > 0) == starts_above else (low, middle)
    return (low + high) / 2
