"""Logarithms and splines of numeric columns."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from foldwise.config.settings import Columns
from foldwise.core.arrays import Floats
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Note
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql
from foldwise.core.wording import counted, shown
from foldwise.tabular.design.base import Term
from foldwise.tabular.features.formula import Factor, parse_terms, with_real_names
from foldwise.tabular.features.steps.base import FeatureStep, LeaveOneOutSupport, TrainingSet
from foldwise.tabular.features.transform import Transform


class Functions(FeatureStep):
    """Makes logarithms and splines before rescaling. `Terms` later multiplies and orders them."""

    name, position = "functions", 25

    terms: Columns | None = None
    splines: Columns = ()
    """Columns to replace by a natural cubic spline of four terms, so that their effect can bend."""

    @property
    def named_columns(self) -> Mapping[str, Columns]:
        return {"splines": self.splines}

    def check_columns(self, frame: pd.DataFrame, kinds: Mapping[str, str]) -> None:
        for factor in self._factors(frame.columns).values():
            column = frame[factor.column]
            if kinds.get(factor.column, "number") != "number":
                raise InputError(
                    f"The features have {factor.name}, but '{factor.column}' does not hold "
                    "numbers. Make it numeric with a cleaning rule."
                )
            if factor.function == "log" and (bad := column[column <= 0]).size:
                raise InputError(
                    f"features.terms has {factor.name}, but '{factor.column}' has "
                    f"{counted(bad.size, 'value')} of 0 or less ({bad.iloc[0]:g} in row "
                    f"{bad.index[0]}). Drop those rows with a cleaning rule, or use features.log1p."
                )

    def fit(self, training: TrainingSet) -> Iterator[Transform]:
        for name, factor in self._factors(training.inputs).items():
            if factor.function == "log":
                yield Log(name, factor.column)
            else:
                shares = np.linspace(0, 1, factor.df + 1)
                knots = np.unique(np.quantile(training.numbers(factor.column), shares))
                yield NaturalSpline(name, factor.column, factor.name, knots.tolist())

    def leave_one_out(self, training: TrainingSet) -> LeaveOneOutSupport | None:
        """A spline's knots are learnt from the rows."""
        has_spline = any(f.function == "spline" for f in self._factors(training.inputs).values())
        return None if has_spline else LeaveOneOutSupport()

    def summary(self, training: TrainingSet) -> Mapping[str, str]:
        splines = (made for made in training.transforms if isinstance(made, NaturalSpline))
        texts = [f"{made.label} at {', '.join(map(shown, made.knots))}" for made in splines]
        return {"Knots": "; ".join(texts)} if texts else {}

    def _factors(self, columns: Collection[str]) -> dict[str, Factor]:
        """The functions to apply, by output column. A column in `splines` is replaced by its
        spline."""
        monomials = with_real_names(parse_terms(self.terms or ()), columns)
        factors = {f.name: f for monomial in monomials for f in monomial if f.function}
        return factors | {n: Factor(n, "spline") for n in sorted(present(self.splines, columns))}


@dataclass(frozen=True)
class _Function(Transform):
    source: str

    @property
    def sources(self) -> list[str]:
        return [self.source]


class Log(_Function):
    name = "log"
    has_fixed_names = is_increasing = True

    def apply(self, values: Floats) -> Floats:
        return np.log(np.where(values > 0, values, np.nan))

    def to_sql(self, values: Sql) -> Sql:
        (values > 0.0).required()
        return maths.log(values).named(self.column)

    def notes(self, values: Floats) -> Iterator[Note]:
        template = "{column} is 0 or less, so it has no logarithm"
        yield Note("no_logarithm", values <= 0, template, column=self.source)


@dataclass(frozen=True)
class NaturalSpline(_Function):
    """A natural cubic spline basis, which is linear beyond its outer knots.

    Each term is 1 at one knot and 0 at the others, so its coefficient is the curve's height there
    above the first knot.
    """

    name = "natural_spline"
    has_fixed_names = True

    label: str
    knots: list[float]

    @property
    def terms(self) -> list[Term]:
        return [Term(f"{self.label}[{n}]", self.column) for n in range(1, len(self.knots))]

    def apply(self, values: Floats) -> Floats:
        if len(self.knots) < 2:
            return np.empty((len(values), 0))
        curves = self._curves()
        inside = np.clip(values, self.knots[0], self.knots[-1])
        return np.asarray(curves(inside) + curves(inside, 1) * (values - inside)[:, None])

    def to_sql(self, values: Sql) -> list[Sql]:
        if len(self.knots) < 2:
            return []
        curves = self._curves()
        slopes = curves(curves.x[[0, -1]], 1)
        return [
            maths.piecewise(values, curves.x, curves.c[..., at], slopes[:, at]).named(term.name)
            for at, term in enumerate(self.terms)
        ]

    def _curves(self) -> Any:
        from scipy.interpolate import CubicSpline

        return CubicSpline(self.knots, np.eye(len(self.knots))[:, 1:], bc_type="natural")
