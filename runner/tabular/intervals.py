"""How far from its prediction a new value may fall, on the scale that the model was fitted on."""

from __future__ import annotations

from dataclasses import dataclass

from runner.core.arrays import Floats, Integers
from runner.core.conformal import ConformalInterval
from runner.core.lazy import np, special
from runner.core.messages import Note
from runner.core.registry import fields_of
from runner.core.results import State
from runner.tabular.linear.leverage import squared_lengths
from runner.tabular.matrices import Matrix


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
        margins: Floats = special.stdtrit(self.df, (1 + level) / 2) * np.sqrt(
            self.variance * spread
        )
        for relation in self.dependencies.T:
            terms = np.flatnonzero(relation[1:])
            part, slopes = X[:, terms], relation[1:][terms]
            size = abs(part) @ np.abs(slopes) + abs(relation[0])
            margins[np.abs(part @ slopes + relation[0]) > 1e-6 * size] = np.nan
        return margins

    def why_empty(self, rows: Integers, level: float) -> Note:
        return Note(
            "no_interval",
            rows,
            "no interval: terms that always moved together in training differ here, so the data "
            "does not determine this prediction",
        )


def restore_interval(state: State) -> ExactInterval | ConformalInterval:
    kind = ExactInterval if state["kind"] == "exact" else ConformalInterval
    return kind(**fields_of(state))
