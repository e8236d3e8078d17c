"""Two-stage least squares, as ordinary regressions on designs of their own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from foldwise.parts import (
    Design,
    FitError,
    Flags,
    Floats,
    counted,
    dense,
    least_squares,
    listed,
    np,
    with_terms,
    with_values,
)


class Roles(NamedTuple):
    """Which terms are endogenous, and which are instruments. The rest are controls."""

    is_endogenous: Flags
    is_instrument: Flags


@dataclass(frozen=True)
class TwoStages:
    terms: Design
    """All the terms, without reference levels, and less any absorbed effects."""
    roles: Roles
    first: list[Design]
    """The controls and then the instruments, with each endogenous term as the target in turn."""
    second: Design
    """The terms that are not instruments, with the first stages' fits for the endogenous ones.

    Its target is the real one less the slopes times the first stages' residuals. Least squares
    gives the same slopes for both, and for this one it also gives the structural residuals, on
    which every kind of standard error rests.
    """
    control_count: int

    @classmethod
    def of(cls, terms: Design, roles: Roles) -> TwoStages:
        """Fit both stages. Raises FitError if the instruments do not identify every slope."""
        is_endogenous, is_instrument = roles
        controls = np.flatnonzero(~is_endogenous & ~is_instrument)
        exogenous = with_terms(terms, np.append(controls, np.flatnonzero(is_instrument)))
        structural = with_terms(terms, np.flatnonzero(~is_instrument))
        X, places = np.array(dense(structural.X), order="F"), is_endogenous[~is_instrument]
        observed = X[:, places]
        first = [with_values(exogenous, y=column) for column in observed.T]
        for place, stage in zip(np.flatnonzero(places), first, strict=True):
            coefficients = least_squares(stage).coefficients
            X[:, place] = exogenous.X @ coefficients[1:] + coefficients[0]
        solution = least_squares(with_values(structural, X))
        kept = least_squares(first[0] if first else exogenous).factor.kept
        if not first or solution.rank < 1 + kept[: len(controls)].sum() + len(first):
            raise _not_identified(terms, roles, int(kept[len(controls) :].sum()))
        y = terms.y - (observed - X[:, places]) @ solution.coefficients[1:][places]
        return cls(terms, roles, first, with_values(structural, X, y), len(controls))

    @property
    def coefficients(self) -> Floats:
        """The intercept, and a slope for each of `terms`, which is 0 for an instrument."""
        found = np.zeros(len(self.terms.terms) + 1)
        found[np.append(True, ~self.roles.is_instrument)] = least_squares(self.second).coefficients
        return found

    @property
    def endogenous(self) -> list[str]:
        """The names of the endogenous terms."""
        return [self.terms.terms[at].name for at in np.flatnonzero(self.roles.is_endogenous)]


def _not_identified(terms: Design, roles: Roles, usable: int) -> FitError:
    names = [terms.terms[at].name for at in np.flatnonzero(roles.is_endogenous)]
    if not names:
        return FitError("model.endogenous gives no term that varies. Name another column.")
    if usable < len(names):
        return FitError(
            f"model=iv has {counted(len(names), 'endogenous term')} ({listed(names)}), but "
            f"{counted(usable, 'usable instrument')}, and needs at least as many. One that is "
            "constant, or follows from the controls or the absorbed effects, does not count. Name "
            "more in model.instruments."
        )
    return FitError(
        f"The instruments do not identify the effect of {listed(names)}: beside the controls, any "
        "absorbed effects and the other endogenous terms, they explain none of it. Remove the "
        "controls that determine it, or name other instruments."
    )
