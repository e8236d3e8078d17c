"""A design with its fixed effects absorbed, and the effects once the slopes are known."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from runner.core.arrays import Floats, Rows
from runner.core.lazy import np, pd
from runner.core.wording import counted
from runner.tabular.design import Design
from runner.tabular.linear.fixed_effects import FixedEffects
from runner.tabular.matrices import dense
from runner.tabular.models.grouped import GroupEffects, group_codes, without_groups

_PRECISION = 1e-7
"""If less than this share of a term is left, the rest is only the error of the iterations."""


@dataclass(frozen=True)
class Absorption:
    """It is also the `Origin` of the within design."""

    design: Design

    @cached_property
    def fixed_effects(self) -> FixedEffects:
        return FixedEffects(tuple(group_codes(self.design).values()), self.design.weights)

    @cached_property
    def within(self) -> Design:
        """The other terms and the target, less all that the effects explain of each."""
        plain = without_groups(self.design)
        X = np.array(dense(plain.X), order="F")
        for column in X.T:
            column[:] = self._remainder(column)
        y = self._remainder(plain.y)
        return replace(plain, matrix=X, y=y, origin=self, precision=_PRECISION)

    def effects(self, slopes: Floats) -> tuple[float, list[GroupEffects]]:
        """The intercept and each column's effects, given a slope for each term of the design."""
        design = self.design
        left = design.y - design.X @ slopes
        intercept = float(np.average(left, weights=design.weights))
        found = self.fixed_effects.fit(left - intercept)
        positions = (position for position, term in enumerate(design.terms) if term.is_group)
        return intercept, [
            GroupEffects(
                position=p, slopes=[], effects=own[:, None], covariance=np.array([[own.var()]])
            )
            for p, own in zip(positions, found, strict=True)
        ]

    @property
    def summary(self) -> str:
        """The absorbed columns, with their numbers of levels."""
        names = (term.name for term in self.design.terms if term.is_group)
        counts = (int(codes.max()) + 1 for codes in self.fixed_effects.codes)
        return ", ".join(f"{n} ({counted(c, 'level')})" for n, c in zip(names, counts, strict=True))

    @property
    def frame(self) -> pd.DataFrame:
        return self.design.origin.frame

    def split(self, train: Rows, test: Rows) -> tuple[Design, Design]:
        raise NotImplementedError("Each fold absorbs its own effects.")

    def moments(self, rows: Rows) -> None:
        return None

    def _remainder(self, values: Floats) -> Floats:
        centred = values - np.average(values, weights=self.design.weights)
        left = self.fixed_effects.residuals(centred)
        return left if left @ left > _PRECISION**2 * (centred @ centred) else np.zeros(len(left))


def absorption(design: Design) -> Absorption:
    """It is kept with the design, since absorbing is most of the work of a fit."""
    return design.cached("absorption", lambda: Absorption(design))
