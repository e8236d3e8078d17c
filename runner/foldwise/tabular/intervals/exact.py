"""The classical prediction interval of least squares."""

from __future__ import annotations

from dataclasses import dataclass

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, special
from foldwise.core.messages import Note
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.linear.leverage import squared_lengths


@dataclass(frozen=True)
class ExactInterval:
    """Student's t prediction interval, for a least-squares fit whose terms were fixed in
    advance."""

    variance: float
    """The residual variance, which has `df` degrees of freedom."""
    df: int
    at_centre: float
    """The variance of the fitted value at `centre`, in units of `variance`."""
    centre: Floats
    root: Floats
    """A square root of the inverse of the centred Gram matrix."""
    dependencies: Floats
    """Each column is an exact linear relation among the constant and the training terms."""

    def leverages(self, X: Matrix) -> Floats:
        """The variance of each row's fitted value, in units of `variance`."""
        return self.at_centre + squared_lengths(X, self.centre, self.root)

    def typical_margin(self, level: float, rows: int, fold_rows: float) -> float:
        """The half-width at mean leverage, if this fit to `rows` rows had used `fold_rows` rows."""
        rank = rows - self.df
        return float(self._margins(np.array(rank / max(fold_rows - rank - 1, 1)), level))

    def margins(self, X: Matrix, level: float) -> Floats:
        """The half-width for each row of `X`. It is NaN if the row breaks one of `dependencies`."""
        margins = self._margins(self.leverages(X), level)
        for relation in self.dependencies.T:
            terms = np.flatnonzero(relation[1:])
            part, slopes = X[:, terms], relation[1:][terms]
            size = abs(part) @ np.abs(slopes) + abs(relation[0])
            margins[np.abs(part @ slopes + relation[0]) > 1e-6 * size] = np.nan
        return margins

    def why_empty(self, rows: Integers, level: float) -> Note:
        """The note for `rows`, whose half-width is NaN."""
        return Note(
            "no_interval",
            rows,
            "no interval: terms that always moved together in training differ here, so the data "
            "does not determine this prediction",
        )

    def _margins(self, leverages: Floats, level: float) -> Floats:
        t = special.stdtrit(self.df, (1 + level) / 2)
        return np.asarray(t * np.sqrt(self.variance * (1 + leverages)))
