"""How far from its prediction a new value may fall, on the scale that the model was fitted on."""

from __future__ import annotations

import math
from dataclasses import dataclass

from runner.arrays import Floats
from runner.lazy import np, special
from runner.regression.design import Matrix
from runner.regression.linear.leverage import squared_lengths
from runner.results import State

_STORED_ERRORS = 10_000


@dataclass(frozen=True)
class ExactInterval:
    """Student's interval, for a least-squares fit whose terms were fixed beforehand."""

    variance: float
    df: int
    at_centre: float
    """The variance of the fitted value at `centre`, in units of `variance`."""
    centre: Floats
    root: Floats
    dependencies: Floats

    def margins(self, X: Matrix, level: float) -> Floats:
        spread = 1 + self.at_centre + squared_lengths(X, self.centre, self.root)
        margins = special.stdtrit(self.df, (1 + level) / 2) * np.sqrt(self.variance * spread)
        for relation in self.dependencies.T:
            terms = np.flatnonzero(relation[1:])
            part, slopes = X[:, terms], relation[1:][terms]
            size = abs(part) @ np.abs(slopes) + abs(relation[0])
            margins[np.abs(part @ slopes + relation[0]) > 1e-6 * size] = np.nan
        return margins

    def why_empty(self, level: float) -> str:
        return (
            "no interval: terms that always moved together in training differ here, so the data "
            "does not determine this prediction"
        )


@dataclass(frozen=True)
class ConformalInterval:
    """The prediction, give or take a quantile of the out-of-fold errors."""

    errors: Floats
    """Absolute, and ascending."""

    @classmethod
    def of(cls, errors: Floats, repeats: int) -> ConformalInterval:
        """Keeps the largest of each run of errors, which can only widen an interval."""
        run = max(repeats, math.ceil(len(errors) / _STORED_ERRORS))
        return cls(np.sort(np.abs(errors))[::-run][::-1].copy())

    def margins(self, X: Matrix, level: float) -> Floats:
        rank = math.ceil(round((len(self.errors) + 1) * level, 9))
        return np.full(X.shape[0], np.append(self.errors, np.nan)[max(rank, 1) - 1])

    def why_empty(self, level: float) -> str:
        if not len(self.errors):
            return "no interval: the run has no test errors, so run it with a split"
        return f"no interval: {len(self.errors)} test errors are too few for a level of {level:g}"


def restore_interval(state: State) -> ExactInterval | ConformalInterval:
    kinds: dict[str, type[ExactInterval | ConformalInterval]]
    kinds = {"exact": ExactInterval, "conformal": ConformalInterval}
    return kinds[state["kind"]](**{key: value for key, value in state.items() if key != "kind"})
