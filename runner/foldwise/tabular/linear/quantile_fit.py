"""Quantile regression by statsmodels, on only the rows that lie near the fit.

Rows that stay on one side of the fit add to the loss just what their sum would, so two rows can
stand for nearly all of a long table (Portnoy and Koenker, 1997). The result is the same minimum.
"""

from __future__ import annotations

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np

_ITERATIONS = 5000
"""The most iterations of statsmodels' reweighted least squares."""
_ROUGH_ITERATIONS = 20
"""The iterations over all the rows that show which are near the fit."""
_NEAR = 2
"""At first, this many times √(rows · terms) count as near. It changes only the time taken."""


def fit_quantile(y: Floats, X: Floats, quantile: float) -> tuple[Floats, bool]:
    """The parameters of least pinball loss on the whitened `X`, and whether they converged."""
    if (count := int(_NEAR * X.size**0.5)) < len(y) / 4:
        residuals = y - X @ _reweighted(y, X, quantile, _ROUGH_ITERATIONS)[0]
        # The fit is less sure at a row with unusual terms, such as one of a rare level.
        order = np.argsort(np.abs(residuals) / np.linalg.norm(X, axis=1))
        sides = np.sign(residuals)
        while count < len(y) / 2:
            sides[order[:count]] = 0
            near, far = sides == 0, np.array([sides < 0, sides > 0], float)
            few_y, few_X = (np.concatenate([values[near], far @ values]) for values in (y, X))
            parameters, converged = _reweighted(few_y, few_X, quantile)
            if converged and (sides * (y - X @ parameters) >= 0).all():
                return parameters, True
            count *= 2
    return _reweighted(y, X, quantile)


def _reweighted(
    y: Floats, X: Floats, quantile: float, iterations: int = _ITERATIONS
) -> tuple[Floats, bool]:
    from statsmodels.regression.quantile_regression import QuantReg

    result = QuantReg(y, X, hasconst=False).fit(quantile, "iid", max_iter=iterations, p_tol=1e-8)
    return result.params, result.iterations < iterations
