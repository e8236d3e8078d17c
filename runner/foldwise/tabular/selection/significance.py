"""The p-values that `selection=pvalue` uses: t and F tests for least squares, else Wald tests."""

from __future__ import annotations

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.errors import FitError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design, level_blocks, term_count
from foldwise.tabular.design.reference import table_positions, with_basis
from foldwise.tabular.design.subdesigns import term_positions
from foldwise.tabular.linear.least_squares import least_squares
from foldwise.tabular.models.inferential import LeastSquaresModel, LikelihoodModel


def tested_jointly(design: Design) -> dict[str, Integers]:
    """The term positions of each feature that gets one joint test: text, splines and
    interactions."""
    several = {t.feature for t in design.terms if t.name != t.feature and not t.indicator}
    return level_blocks(design.terms) | {name: term_positions(design, [name]) for name in several}


def least_squares_p_values(tester: LeastSquaresModel, design: Design) -> tuple[Floats, Flags]:
    """Each term's p-value under `tester`, and a flag if it has a slope that cannot be tested.

    The levels of a text column share the p-value of their joint F test. With clustered errors,
    that test is not available if there are more levels than clusters.
    """
    whole, positions = tested_jointly(design), table_positions(design)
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


def wald_p_values(tester: LikelihoodModel, design: Design) -> tuple[Floats, Flags]:
    """Like `least_squares_p_values` for a generalised linear model, with one Wald test per
    feature."""
    basis = with_basis(design, np.flatnonzero(least_squares(design).factor.kept))
    _check_testable(design, len(design.y) - 1 - len(basis.terms))
    inference = tester.inference(basis)
    p_values, untestable = np.full(len(design.terms), np.nan), np.zeros(len(design.terms), bool)
    for feature in basis.features:
        (df, _, p_value), own = inference.wald_test(feature), term_positions(design, [feature])
        p_values[own], untestable[own] = p_value, df and np.isnan(p_value)
    return p_values, untestable


def _check_testable(design: Design, df_residual: int) -> None:
    if not df_residual:
        forward = Fix.setting("selection", "forward")
        lasso = Fix.setting("model", "lasso") + Fix.setting("selection", "none")
        raise FitError(
            f"selection=pvalue cannot test {term_count(design.terms):,} terms on "
            f"{len(design.y):,} rows. Use {forward} or {lasso}.",
            forward,
            lasso,
        )
