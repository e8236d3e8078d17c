"""Keeping the terms whose t tests pass, and the text columns whose F tests do."""

from __future__ import annotations

from foldwise.config.settings import Share
from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.context import Context
from foldwise.core.errors import FitError
from foldwise.core.lazy import np, pa, special
from foldwise.core.results import Output, aggregate_line
from foldwise.tabular.design.base import Design, level_blocks, term_count
from foldwise.tabular.design.reference import table_positions, with_basis
from foldwise.tabular.design.subdesigns import term_positions, with_terms
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.models.glm import Glm, MaximumLikelihood
from foldwise.tabular.models.ols import Ols
from foldwise.tabular.selection.base import Selected, Selection
from foldwise.tabular.selection.hierarchy import parts_of
from foldwise.tabular.selection.likelihood.setup import needs_likelihood


class PValue(Selection):
    """Keep the terms that are significant in an unpenalised fit, and refit."""

    name = "pvalue"
    threshold: Share = 0.05
    """The largest p-value that keeps a term."""
    repeat: bool = False
    """Whether to test the kept terms again, until all of them pass."""

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected:
        test = _wald_p_values if needs_likelihood(design, model) else _p_values
        whole = _tested_jointly(design)
        # A test of one level would depend on which other is the reference.
        units = [term.feature if term.feature in whole else term.name for term in design.terms]
        names = list(dict.fromkeys(units))
        number_of = {name: number for number, name in enumerate(names)}
        unit_of = np.array([number_of[unit] for unit in units], np.intp)
        p_values, dropped_in = np.empty(len(names)), np.zeros(len(names), np.int64)
        kept, parts = np.arange(len(design.terms)), parts_of(design)
        position_of = {feature: position for position, feature in enumerate(design.features)}
        feature_of = np.array([position_of[term.feature] for term in design.terms], np.intp)
        is_judged = np.zeros(len(names), bool)
        for number in range(1, len(names) + 1):
            # The parts of a power or an interaction are judged only once it has gone.
            needed = list(set().union(*(parts[feature] for feature in feature_of[kept])))
            due = np.unique(unit_of[kept[np.isin(feature_of[kept], needed, invert=True)]])
            if not (due := due if self.repeat else due[~is_judged[due]]).size:
                break
            found, untestable = test(
                model, design if number == 1 else with_terms(design, kept), context
            )
            fresh = self.repeat | ~is_judged[unit_of[kept]]
            p_values[unit_of[kept[fresh]]], is_judged[due] = found[fresh], True
            passed = (p_values[due] <= self.threshold) | np.isin(due, unit_of[kept][untestable])
            dropped_in[due[~passed]] = number
            kept = kept[dropped_in[unit_of[kept]] == 0]
            if passed.all():
                break
        table = {
            "term": pa.array(names, "string"),
            "p_value": p_values,
            "chosen": dropped_in == 0,
            "dropped_in_pass": pa.array(dropped_in, mask=dropped_in == 0),
        }
        count, noun = np.count_nonzero(dropped_in == 0), "features" if whole else "terms"
        summary = f"{count:,} of {len(names):,} {noun} have p ≤ {self.threshold:g}"
        summary += ", or are parts of one that has" if any(parts) else ""
        return Selected(
            kept, Output({"term_tests": table}, summary={"Selection": aggregate_line(summary)})
        )


def _tested_jointly(design: Design) -> dict[str, Integers]:
    """The positions of each text column's terms, and of each spline's or interaction's."""
    several = {t.feature for t in design.terms if t.name != t.feature and not t.indicator}
    return level_blocks(design.terms) | {name: term_positions(design, [name]) for name in several}


def _p_values(model: TabularModel, design: Design, context: Context) -> tuple[Floats, Flags]:
    """Each term's p-value, and whether it has a slope that cannot be tested.

    The levels of a text column share that of their joint test, which clustered errors cannot give
    for more levels than clusters.
    """
    tester = (model if isinstance(model, Ols) else Ols()).for_split(context)
    whole, positions = _tested_jointly(design), table_positions(design)
    if whole and tester.intercept:
        positions = np.flatnonzero(tester.solution(design).factor.kept)
    inference = tester.inference(with_basis(design, positions) if whole else design)
    _check_testable(design, inference.df_residual)
    p_values, untestable = np.full(len(design.terms), np.nan), np.zeros(len(design.terms), bool)
    p_values[positions] = inference.tests["p_value"][1:]
    for feature, levels in whole.items():
        df, _, p_value = inference.joint_test(term_positions(inference.design, [feature]))
        p_values[levels], untestable[levels] = p_value, df > 0 and np.isnan(p_value)
    return p_values, untestable


def _wald_p_values(model: TabularModel, design: Design, context: Context) -> tuple[Floats, Flags]:
    """The same for classes and families, where all of a feature's terms share a Wald test."""
    tester = (model if isinstance(model, MaximumLikelihood) else Glm()).for_split(context)
    basis = with_basis(design, np.flatnonzero(Ols().solution(design).factor.kept))
    _check_testable(design, len(design.y) - 1 - len(basis.terms))
    inference = tester.inference(basis)
    p_values, untestable = np.full(len(design.terms), np.nan), np.zeros(len(design.terms), bool)
    for feature in basis.features:
        (df, statistic), own = inference.wald_test(feature), term_positions(design, [feature])
        p_values[own], untestable[own] = special.chdtrc(df, statistic), df and np.isnan(statistic)
    return p_values, untestable


def _check_testable(design: Design, df_residual: int) -> None:
    if not df_residual:
        raise FitError(
            f"selection=pvalue cannot test {term_count(design.terms):,} terms on "
            f"{len(design.y):,} rows. Use selection=forward or model=lasso."
        )
