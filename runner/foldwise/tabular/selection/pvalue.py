"""Selection by significance: t tests for single terms, and joint tests for text columns."""

from __future__ import annotations

from foldwise.config.settings import Share
from foldwise.core.context import Context
from foldwise.core.lazy import np, pa
from foldwise.core.results import Output, aggregate_line
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import with_terms
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.selection.base import Selected, Selection
from foldwise.tabular.selection.default_scoring import scoring_for
from foldwise.tabular.selection.hierarchy import parts_of
from foldwise.tabular.selection.significance import tested_jointly


class PValue(Selection):
    """Keep the terms that are significant in an unpenalised fit, and refit."""

    name = "pvalue"
    threshold: Share = 0.05
    """The largest p-value that keeps a term."""
    repeat: bool = False
    """Whether to test the kept terms again, until all of them pass."""

    def select(self, design: Design, model: TabularModel, context: Context) -> Selected:
        test = scoring_for(model, design.target).p_values
        whole = tested_jointly(design)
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
            # The parts of a power or an interaction are tested only after it has been dropped.
            needed = list(set().union(*(parts[feature] for feature in feature_of[kept])))
            due = np.unique(unit_of[kept[np.isin(feature_of[kept], needed, invert=True)]])
            if not (due := due if self.repeat else due[~is_judged[due]]).size:
                break
            found, untestable = test(design if number == 1 else with_terms(design, kept), context)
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
