"""Absorb fixed effects by the within transformation, and recover them once the slopes are known."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats, Rows
from foldwise.core.columns import resolve
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.parallel import in_threads
from foldwise.core.wording import counted
from foldwise.data.cleaned import Cleaned
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.inference.dependence import Dependence
from foldwise.tabular.linear.fixed_effects import FixedEffects
from foldwise.tabular.models.grouped import GroupEffects, group_codes, without_groups
from foldwise.tabular.models.robust_errors import RobustErrors

_PRECISION = 1e-7
"""A term with less than this share of its length left is fully absorbed: the rest is rounding."""


class AbsorbingModel(RobustErrors):
    """A linear model that takes fixed effects. It fits the terms of `absorption(design).within`."""

    absorb: Columns = ()
    """Columns whose levels each get a fixed effect, which the table of coefficients leaves out."""

    @property
    def groups(self) -> Mapping[str, Columns]:
        return {"absorb": self.absorb} if self.absorb else {}

    def check(self, key: str) -> None:
        super().check(key)
        if len(self.absorb) > 1 and self.errors == "hc3":
            raise InputError(
                f"{key}.errors=hc3 needs leverages, which are not known with several absorbed "
                f"columns. Set {key}.errors=hc1 or {key}.errors=cluster."
            )

    def check_data(self, data: Cleaned) -> None:
        super().check_data(data)
        for name in resolve(self.absorb, data.frame.columns, "model.absorb"):
            if data.frame[name].is_unique:
                raise InputError(
                    f"Each of the {len(data.frame):,} rows has its own value of '{name}'. They are "
                    "all singletons, so absorbing that column leaves nothing to estimate. Remove "
                    "it from model.absorb, or use data with several rows for each value."
                )

    def dependence_and_effects(self, design: Design) -> tuple[Dependence, FixedEffects | None]:
        """What relates the rows of `design`, and any effects that it has, for an `Inference`."""
        if not any(term.is_group for term in design.terms):
            return self.dependence(design), None
        effects = absorption(design).fixed_effects
        return self.dependence(design, effects.informative), effects


@dataclass(frozen=True)
class Absorption:
    """The fixed effects of one design. It is also the `DesignSource` of the within design."""

    design: Design
    jobs: int = 1

    @cached_property
    def fixed_effects(self) -> FixedEffects:
        return FixedEffects(tuple(group_codes(self.design).values()), self.design.weights)

    @property
    def within(self) -> Design:
        """The other terms and the target, as residuals from the fixed effects."""
        return self.design.cached("absorbed", self._absorb)[0]

    def effects(self, slopes: Floats) -> tuple[float, list[GroupEffects]]:
        """The intercept and each column's effects, given a slope for each term of the design."""
        is_group = np.array([term.is_group for term in self.design.terms])
        # The effects are linear, so those of y - X·b follow from those of y and of each term.
        factors, found = (
            np.append(-slopes[~is_group], 1),
            self.design.cached("absorbed", self._absorb)[1],
        )
        means, *by_column = (np.array(parts).T @ factors for parts in zip(*found, strict=True))
        return float(means[0]), [
            GroupEffects(
                position=p, slopes=[], effects=own[:, None], covariance=np.array([[own.var()]])
            )
            for p, own in zip(np.flatnonzero(is_group).tolist(), by_column, strict=True)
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

    def _absorb(self) -> tuple[Design, list[list[Floats]]]:
        """Return the within design, and the mean and effects of each term and of the target."""
        design, effects = self.design, self.fixed_effects
        positions = [p for p, term in enumerate(design.terms) if not term.is_group]
        left = np.empty((len(positions) + 1, len(design.y)))

        def take_out(number: int) -> list[Floats]:
            chosen, own = positions[number : number + 1], left[number]
            values = dense(design.X[:, chosen[0] : chosen[0] + 1]).ravel() if chosen else design.y
            mean = np.average(values, weights=design.weights, keepdims=True)
            np.subtract(values, mean, out=own)
            floor, found = _PRECISION**2 * (own @ own), effects.fit(own)
            for by_level, codes in zip(found, effects.codes, strict=True):
                own -= by_level[codes]
            if own @ own <= floor:
                own.fill(0)
            return [mean, *found]

        found = list(in_threads(take_out, range(len(left)), self.jobs))
        plain = without_groups(design)
        return replace(
            plain, matrix=left[:-1].T, y=left[-1], origin=self, precision=_PRECISION
        ), found


def absorption(design: Design, jobs: int = 1) -> Absorption:
    """Return the design's `Absorption`, cached because absorbing is most of the work of a fit."""
    return design.cached("absorption", lambda: Absorption(design, jobs))
