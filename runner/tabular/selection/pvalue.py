"""Keeping the terms whose t tests pass."""

from __future__ import annotations

from runner.config.settings import Share
from runner.core.context import Context
from runner.core.errors import FitError
from runner.core.lazy import np, pa
from runner.core.results import Output
from runner.tabular.design import Design
from runner.tabular.models.base import TabularModel
from runner.tabular.models.ols import Ols
from runner.tabular.selection.base import Selected, Selection
from runner.tabular.subdesigns import with_terms


class PValue(Selection):
    """Keep the terms that are significant in a least-squares fit, and refit."""

    name = "pvalue"
    threshold: Share = 0.05
    """The largest p-value that keeps a term."""
    repeat: bool = False
    """Whether to test the kept terms again, until all of them pass."""

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected:
        tester = model if isinstance(model, Ols) else Ols()
        count = len(design.terms)
        kept, p_values, dropped_in = np.arange(count), np.empty(count), np.zeros(count, np.int64)
        for number in range(1, count + 1):
            inference = tester.inference(design if number == 1 else with_terms(design, kept))
            if not inference.df_residual:
                raise FitError(
                    f"selection=pvalue cannot test {count:,} terms on {len(design.y):,} rows. Use "
                    "selection=forward or model=lasso."
                )
            p_values[kept] = inference.tests["p_value"][1:]
            passed = p_values[kept] <= self.threshold
            dropped_in[kept[~passed]] = number
            kept = kept[passed]
            if passed.all() or not self.repeat:
                break
        table = {
            "term": pa.array([term.name for term in design.terms], "string"),
            "p_value": p_values,
            "chosen": dropped_in == 0,
            "dropped_in_pass": pa.array(dropped_in, mask=dropped_in == 0),
        }
        summary = f"{len(kept):,} of {count:,} terms have p ≤ {self.threshold:g}"
        return Selected(kept, Output({"term_tests": table}, summary={"Selection": summary}))
