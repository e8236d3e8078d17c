"""The tables and findings of a two-stage fit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from foldwise.instruments.reduced_form import ReducedForm
from foldwise.instruments.stages import TwoStages
from foldwise.instruments.wording import set_words
from foldwise.parts import (
    AggregateFinding,
    Columns,
    Dependence,
    Design,
    Estimates,
    Finding,
    FixedEffects,
    Harm,
    Inference,
    JointTest,
    Output,
    State,
    Table,
    aggregate_line,
    aliasing,
    coefficient_table,
    fit_table,
    joint_test_table,
    least_squares,
    listed,
    np,
    pa,
    shown,
    with_errors_noted,
    with_terms,
    with_values,
)

_STRONG = 10
"""Staiger and Stock's least F for one instrument. The bias of two stages grows with the number of
instruments, so each further one adds 1."""
_T_TEST = "t", "p_value", "lower", "upper", "df"
_Sets = dict[str, list[tuple[float, float]]]
"""The intervals that make up each endogenous term's Anderson-Rubin set."""


@dataclass(frozen=True)
class IvInference:
    stages: TwoStages
    plain: Design
    """The terms of `stages` before any effects were absorbed."""
    dependence: Dependence
    absorbed: FixedEffects | None

    @property
    def estimates(self) -> Estimates:
        second = self._second
        return Estimates(second.estimates, None if self._is_withheld else lambda: second.covariance)

    def describe(self, instruments: Columns) -> Output:
        """Describe the fit. `instruments` are the columns, as a table's footer is to name them."""
        second, fit, sets = self._second, self._fit(), self._confidence_sets()
        structural = with_terms(self.plain, np.flatnonzero(~self.stages.roles.is_instrument))
        notes, findings = aliasing(second)
        columns = coefficient_table(structural, second.estimates) | second.tests
        if self._is_withheld:
            columns |= dict.fromkeys(_T_TEST, np.full(len(notes), np.nan))
            notes = [note or "no test: the instruments are weak" for note in notes]
        columns["note"] = pa.array(notes, "string")
        tables = {
            "coefficients": {name: own[self._first_line :] for name, own in columns.items()},
            "joint_tests": None if self._is_withheld else joint_test_table(second),
            "fit": fit_table(fit),
            "first_stage": self._first_stage(),
            "instruments": self._tests(),
            "anderson_rubin": _set_table(sets),
            "footer": _footer(instruments, fit, sets, self._is_withheld),
        }
        line = f"two stages, with a first-stage F of {shown(fit['first_stage_f']) or 'unknown'}"
        described = Output(
            {name: table for name, table in tables.items() if table},
            findings + self._weakness() + self._disagreement(),
            {"Fit": aggregate_line(line, "fit")},
        )
        return with_errors_noted(described, self.dependence)

    @property
    def _first_line(self) -> int:
        """Absorbed effects hold the intercept, so a table then starts after it."""
        return int(self.absorbed is not None)

    def _of(self, design: Design) -> Inference:
        return Inference(design, least_squares(design), False, self.dependence, self.absorbed)

    @cached_property
    def _second(self) -> Inference:
        return self._of(self.stages.second)

    @cached_property
    def _first(self) -> list[Inference]:
        return list(map(self._of, self.stages.first))

    @cached_property
    def _reduced_form(self) -> ReducedForm:
        residuals = self.stages.second.y - self._second.fitted_values
        last = self._of(with_values(self.stages.first[0], y=residuals))
        return ReducedForm.of([*self._first, last], self.stages.control_count)

    @cached_property
    def _strengths(self) -> list[JointTest]:
        return list(map(self._reduced_form.strength, range(len(self._first))))

    @cached_property
    def _places(self) -> list[int]:
        """The positions of the endogenous terms among the second stage's coefficients."""
        is_endogenous, is_instrument = self.stages.roles
        return [int(at) + 1 for at in np.flatnonzero(is_endogenous[~is_instrument])]

    @property
    def _least_f(self) -> int:
        return _STRONG + self._strengths[0].df - 1

    @cached_property
    def _weak_terms(self) -> dict[str, float]:
        """The F of each term whose instruments are not shown to be strong. It may be unknown."""
        errors = self._second.tests["std_error"][self._places]
        return {
            name: self._strengths[at].statistic
            for at, name in enumerate(self.stages.endogenous)
            if not self._strengths[at].statistic >= self._least_f
            # A first stage without residuals has no F either, and needs none.
            and self._reduced_form.partial_r2(at) < 1
            and not np.isnan(errors[at])
        }

    @property
    def _is_withheld(self) -> bool:
        """Whether the t tests are left out, since with weak instruments they do not hold."""
        return self.dependence.errors == "auto" and bool(self._weak_terms)

    def _fit(self) -> dict[str, float]:
        second, overidentified = self._second, self._reduced_form.overidentification()
        fit = {
            "rows": len(self.plain.y),
            "df_model": second.solution.rank - 1,
            "df_residual": second.df_residual,
            "residual_std_error": float(np.sqrt(second.variance)),
            "instruments": len(self._reduced_form.effects),
            "first_stage_f": float(np.min([test.statistic for test in self._strengths])),
        }
        if self.absorbed:
            fit["singletons"] = fit["rows"] - second.row_count
        if overidentified.df:
            names = (f"overidentification_{name}" for name in ("df", "f", "p_value"))
            fit |= dict(zip(names, overidentified, strict=True))
        return fit

    def _first_stage(self) -> Table:
        """Each first stage's coefficients, with the instruments first."""
        terms, controls = self.stages.first[0].terms, self.stages.control_count
        lines = np.r_[controls + 1 : len(terms) + 1, self._first_line : controls + 1]
        names = np.array(["intercept", *(term.name for term in terms)], object)[lines]
        fits = [{"estimate": fit.estimates} | fit.tests for fit in self._first]
        return {
            "endogenous": np.repeat(np.array(self.stages.endogenous, object), len(lines)),
            "term": np.tile(names, len(fits)),
            "is_instrument": np.tile(lines > controls, len(fits)),
            **{name: np.concatenate([fit[name][lines] for fit in fits]) for name in fits[0]},
        }

    def _tests(self) -> Table:
        """instruments.csv, with a line for each endogenous term."""
        reduced, slopes = self._reduced_form, self._second.estimates[self._places]
        df, statistics, p_values = zip(*self._strengths, strict=True)
        return {
            "term": self.stages.endogenous,
            "partial_r2": list(map(reduced.partial_r2, range(len(slopes)))),
            "f_statistic": statistics,
            "df": df,
            "p_value": p_values,
            "is_weak": [name in self._weak_terms for name in self.stages.endogenous],
            "anderson_rubin_p_value": list(map(reduced.anderson_rubin, range(len(df)), -slopes)),
        }

    def _confidence_sets(self) -> _Sets:
        """The Anderson-Rubin set of each endogenous term that can be tested."""
        sets, second = {}, self._second
        for term, (name, at) in enumerate(zip(self.stages.endogenous, self._places, strict=True)):
            slope, scale = float(second.estimates[at]), second.tests["std_error"][at]
            if (shifts := self._reduced_form.confidence_set(term, scale)) is not None:
                sets[name] = [(slope + low, slope + high) for low, high in shifts]
        return sets

    def _weakness(self) -> list[Finding]:
        if not (weak := self._weak_terms):
            return []
        template = (
            "The instruments are weak for {terms}: the first stage's F is {f_statistic:.3g}, and "
            "should be at least {least}. The estimates may be far off, and their t tests do not "
            "hold. Report the Anderson-Rubin interval, which does, or find stronger instruments."
        )
        if np.isnan(list(weak.values())).any():
            template = (
                "There are too few rows or clusters to show that the instruments are strong for "
                "{terms}, as when each cluster has an instrument of its own. If they are weak, the "
                "t tests do not hold. Use fewer instruments."
            )
        fields: State = {"terms": list(weak), "f_statistic": min(weak.values())}
        fields["least"] = self._least_f
        return [AggregateFinding("weak_instruments", template, harm=Harm.SERIOUS, **fields)]

    def _disagreement(self) -> list[Finding]:
        template = (
            "The instruments disagree about the effect (over-identification p = {p_value:.2g}). "
            "Either one of them affects the target in another way, or the effect differs among "
            "the rows that they move. That also narrows or empties the Anderson-Rubin interval. "
            "Fit each instrument alone, and compare the estimates."
        )
        p_value = self._reduced_form.overidentification().p_value
        finding = AggregateFinding("instruments_disagree", template, p_value=p_value)
        return [finding] if p_value < 0.05 else []


def _set_table(sets: _Sets) -> Table | None:
    """anderson_rubin.csv: a line for each interval of a set, or one without ends if it is empty."""
    lines = [(term, *ends) for term, own in sets.items() for ends in own or [(np.nan, np.nan)]]
    return dict(zip(("term", "lower", "upper"), zip(*lines, strict=True), strict=False))


def _footer(instruments: Columns, fit: dict[str, float], sets: _Sets, is_withheld: bool) -> Table:
    """The fit's own lines in a table of specifications."""
    texts = {
        "Instruments": listed(instruments),
        "First-stage F": shown(fit["first_stage_f"]),
        "Anderson-Rubin 95%": "; ".join(map(set_words, sets.values())),
        "Over-identification p": shown(fit.get("overidentification_p_value"), 3),
        "Stars": "none: weak instruments" if is_withheld else "",
    }
    texts = {label: text for label, text in texts.items() if text}
    return {"label": list(texts), "text": list(texts.values())}
