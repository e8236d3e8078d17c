"""The model `iv`: its settings, and the checks of the roles that they give to the terms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from foldwise.instruments.inference import IvInference
from foldwise.instruments.stages import Roles, TwoStages
from foldwise.parts import (
    AbsorbingModel,
    Columns,
    Context,
    Design,
    Estimates,
    FittedGroups,
    FittedLinear,
    FittedModel,
    InputError,
    Integers,
    Output,
    Shape,
    absorption,
    aggregate_line,
    for_every_level,
    listed,
    normalise_name,
    np,
    resolve,
    with_group_zeros,
    with_reference,
    without_groups,
)


class Iv(AbsorbingModel):
    """Two-stage least squares, with tests of the instruments. All other terms are controls."""

    name = "iv"
    meaning = "two-stage least squares, which uses only the variation that the instruments cause"
    is_quick = True
    centres_products = None

    endogenous: Columns = ()
    """The columns that share unobserved causes with the target. Every term that is made from one
    is instrumented."""
    instruments: Columns = ()
    """The columns that move the endogenous ones, and affect the target in no other way. Every
    term that is made from one is an excluded instrument."""

    @property
    def stated_columns(self) -> Mapping[str, Columns]:
        return {"endogenous": self.endogenous, "instruments": self.instruments}

    def check(self, key: str) -> None:
        super().check(key)
        if not (self.endogenous and self.instruments):
            raise InputError(
                f"model=iv needs {key}.endogenous=COLUMN, whose effect is wanted, and "
                f"{key}.instruments=COLUMN, which moves it and affects the target in no other way."
            )
        keys: dict[str, str] = {}
        for role, columns in {**self.stated_columns, **self.groups}.items():
            for name in columns:
                if (first := keys.setdefault(normalise_name(name), role)) != role:
                    raise InputError(
                        f"'{name}' is in both {key}.{first} and {key}.{role}. Keep it in one."
                    )

    def memory(self, shape: Shape) -> float:
        return 4 * shape.dense_bytes + shape.gram_bytes

    def predicting_terms(self, design: Design) -> Integers:
        return np.flatnonzero(~self._roles(design).is_instrument)

    def fit(self, design: Design, context: Context) -> FittedModel:
        stages = self._stages(design, context.jobs)
        coefficients = for_every_level(without_groups(design), stages.coefficients)
        coefficients, kept = with_group_zeros(design, coefficients), self.predicting_terms(design)
        if not self.absorb:
            return _Linear(coefficients[np.append(0, kept + 1)], self)
        coefficients[0], effects = absorption(design).effects(coefficients[1:])
        for own in effects:
            own["position"] = int(kept.searchsorted(own["position"]))
        return _Absorbed(coefficients[np.append(0, kept + 1)], effects, self)

    def inference(self, design: Design) -> IvInference:
        """The standard errors and tests of the fit to `design`."""
        plain = with_reference(without_groups(design))
        return IvInference(self._stages(design), plain, *self.dependence_and_effects(design))

    def _stages(self, design: Design, jobs: int = 1) -> TwoStages:
        def fit() -> TwoStages:
            terms = with_reference(absorption(design, jobs).within if self.absorb else design)
            return TwoStages.of(terms, self._roles(terms))

        return design.cached(("two stages", self.endogenous, self.instruments), fit)

    def _roles(self, design: Design) -> Roles:
        columns = design.origin.frame.columns
        endogenous, instruments = (
            design.made_from(resolve(names, columns, f"model.{key}"))
            for key, names in self.stated_columns.items()
        )
        if (both := np.flatnonzero(endogenous & instruments)).size:
            raise InputError(
                f"{listed(design.terms[at].name for at in both)}: a term cannot be made from both "
                "an endogenous column and an instrument. State the terms in features.terms."
            )
        return Roles(endogenous, instruments)


class _Described(FittedModel):
    """The description that a fit has with or without absorbed effects."""

    model: Iv
    _inferences: list[IvInference]

    def estimates(self, design: Design) -> Estimates:
        return self._inference(design).estimates

    def describe(self, design: Design, context: Context) -> Output:
        described = self._inference(design).describe(self.model.instruments)
        if not self.model.absorb:
            return described
        return described | Output(summary={"Absorbed": aggregate_line(absorption(design).summary)})

    def _inference(self, design: Design) -> IvInference:
        if not self._inferences:
            self._inferences.append(self.model.inference(design))
        return self._inferences[0]


@dataclass(frozen=True)
class _Linear(_Described, FittedLinear):
    model: Iv
    _inferences: list[IvInference] = field(default_factory=list, init=False)


@dataclass(frozen=True)
class _Absorbed(_Described, FittedGroups):
    model: Iv
    _inferences: list[IvInference] = field(default_factory=list, init=False)
