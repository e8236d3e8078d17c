"""Keeping the terms whose t tests pass, and the text columns whose F tests do."""

from __future__ import annotations

from runner.config.settings import Share
from runner.core.arrays import Flags, Floats
from runner.core.context import Context
from runner.core.errors import FitError
from runner.core.lazy import np, pa
from runner.core.results import Output
from runner.tabular.design import Design, level_blocks, term_count
from runner.tabular.models.base import TabularModel
from runner.tabular.models.ols import Ols
from runner.tabular.reference import table_positions, with_basis
from runner.tabular.selection.base import Selected, Selection
from runner.tabular.subdesigns import term_positions, with_terms


class PValue(Selection):
    """Keep the terms that are significant in a least-squares fit, and refit."""

    name = "pvalue"
    threshold: Share = 0.05
    """The largest p-value that keeps a term."""
    repeat: bool = False
    """Whether to test the kept terms again, until all of them pass."""

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected:
        tester = model if isinstance(model, Ols) else Ols()
        whole = level_blocks(design.terms)
        # A test of one level would depend on which other is the reference.
        units = [term.feature if term.feature in whole else term.name for term in design.terms]
        names = list(dict.fromkeys(units))
        number_of = {name: number for number, name in enumerate(names)}
        unit_of = np.array([number_of[unit] for unit in units], np.intp)
        p_values, dropped_in = np.empty(len(names)), np.zeros(len(names), np.int64)
        kept = np.arange(len(design.terms))
        for number in range(1, len(names) + 1):
            part = design if number == 1 else with_terms(design, kept)
            tested = np.unique(unit_of[kept])
            p_values[unit_of[kept]], untestable = _p_values(tester, part)
            passed = (p_values[tested] <= self.threshold) | np.isin(
                tested, unit_of[kept][untestable]
            )
            dropped_in[tested[~passed]] = number
            kept = kept[dropped_in[unit_of[kept]] == 0]
            if passed.all() or not self.repeat:
                break
        table = {
            "term": pa.array(names, "string"),
            "p_value": p_values,
            "chosen": dropped_in == 0,
            "dropped_in_pass": pa.array(dropped_in, mask=dropped_in == 0),
        }
        count, noun = np.count_nonzero(dropped_in == 0), "features" if whole else "terms"
        summary = f"{count:,} of {len(names):,} {noun} have p ≤ {self.threshold:g}"
        return Selected(kept, Output({"term_tests": table}, summary={"Selection": summary}))


def _p_values(tester: Ols, design: Design) -> tuple[Floats, Flags]:
    """Each term's p-value, and whether it has a slope that cannot be tested.

    The levels of a text column share that of their joint test, which clustered errors cannot give
    for more levels than clusters.
    """
    whole, positions = level_blocks(design.terms), table_positions(design)
    if whole and tester.intercept:
        positions = np.flatnonzero(tester.solution(design).factor.kept)
    inference = tester.inference(with_basis(design, positions) if whole else design)
    if not inference.df_residual:
        raise FitError(
            f"selection=pvalue cannot test {term_count(design.terms):,} terms on "
            f"{len(design.y):,} rows. Use selection=forward or model=lasso."
        )
    p_values, untestable = np.full(len(design.terms), np.nan), np.zeros(len(design.terms), bool)
    p_values[positions] = inference.tests["p_value"][1:]
    for feature, levels in whole.items():
        df, _, p_value = inference.joint_test(term_positions(inference.design, [feature]))
        p_values[levels], untestable[levels] = p_value, df > 0 and np.isnan(p_value)
    return p_values, untestable
