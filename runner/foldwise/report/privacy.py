"""The allowed list: all that a report may show when individual rows are withheld.

A table, finding or summary line that is not listed here is withheld.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cached_property

from foldwise.core.columns import is_named_like_id
from foldwise.core.lazy import np, pa
from foldwise.report.view import SMALLEST_GROUP, FolderView, Record, grouped, pluck
from foldwise.store.folder import Folder

WITHHELD = "Withheld, since it may quote individual rows."

_WHOLE_TABLES = (
    "all_subsets", "cleaning", "correlations", "coverage", "decision", "feature_tests", "fit",
    "fold_settings", "folds", "importances", "interactions", "joint_tests", "losses", "members",
    "metrics", "penalty_path", "ranking", "search_space", "smoothness", "stability", "steps",
    "subset_features", "subset_histogram", "subset_sizes", "subsets",
)  # fmt: skip
_ROW_COLUMNS = {
    "predictions": ("row", "fold", "actual", "predicted", "baseline", "weight", "p_*"),
    "influence": ("row", "leverage", "studentised", "cooks_distance"),
    "sample": ("*",),
}
"""Columns that a chart may count or average, but that never come as records."""
_FINDINGS = (
    "alpha_edge", "collapsed", "constant", "drift", "failed_jobs", "few_clusters", "leak",
    "loses_to_popular", "many_fallbacks", "more_terms_than_rows", "mostly_gaps",
    "no_better_than_baseline", "not_comparable", "not_converged", "not_proven", "optimistic_best",
    "optimistic_p_values", "overdispersion", "overfit", "reads_other_rows", "row_number",
    "search_edge", "search_precision", "singular_fit", "size_capped", "target_filter",
    "test_rows_dropped", "time_order", "twins", "uncentred_r2", "undefined_metric", "unranked",
    "untestable_levels",
)  # fmt: skip
_FINDINGS_ON_TERMS = ("aliased", "collinear", "separation")
"""Shown only if their `terms` field says which terms they name."""
_SUMMARY_LABELS = (
    "Absorbed", "Alpha", "Best of each size", "Calibration", "Catalogue", "Classes", "Clicks",
    "Cost", "Descent", "Family", "Features", "Fit", "Forward search", "Gaps", "Importances",
    "Intervals", "Left out", "Members", "Penalty", "Ranker", "Ranking", "Search", "Search alpha",
    "Search score", "Selected", "Selection", "Stability", "Standard errors", "Target scale",
    "Test score", "Threshold", "Top *", "Trees", "Unseen levels", "Weights",
)  # fmt: skip
_COLUMN_FACTS = (
    "stage", "column", "role", "kind", "scale", "table_columns", "rows", "gaps", "sampled_rows",
    "distinct", "target_correlation",
)  # fmt: skip
_TERM_FIGURES = (
    "alpha", "class", "effect", "estimate", "lower", "p_value", "ratio", "ratio_lower",
    "ratio_upper", "standardised", "std_error", "t", "term", "upper", "vif",
)  # fmt: skip
_GROUP_SETTINGS = (
    "dataset.id", "dataset.user", "dataset.item", "model.cluster", "model.absorb", "model.group",
)  # fmt: skip
_TAIL_SHARES = {"mean": 1, "q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.25, "q95": 0.05}
"""The share of the rows that lie beyond each figure, which must make a group."""
_NAMING_CLASSES = (
    "coefficients", "effects", "marginal_effects", "path_coefficients", "predictions", "summary",
)  # fmt: skip
"""Withheld if a class is rare."""
_TERM_SYNTAX = r"\.(?:year|quarter|month|weekday|hour)(?:=\d+)?|log1p|log|spline|[ \d^*:()[\]]"
"""What a term's name may hold beside columns' names. Anything else, such as a word, is data."""


def report_view(folder: Folder, rows: bool) -> FolderView:
    """A folder as its report may see it. Without `rows`, whatever its config allows."""
    view = FolderView(folder)
    # A sweep stores `output` only if all its jobs agree on it.
    return view if rows and view.setting("output.report_rows") else AggregateView(folder)


class AggregateView(FolderView):
    """A folder whose tables hold only what is allowed. Any other table is empty."""

    shows_rows, smallest_group = False, SMALLEST_GROUP

    def read(self, name: str) -> pa.Table:
        if name in _NAMING_CLASSES and self._has_rare_class():
            return pa.table({})
        if name in _WHOLE_TABLES:
            return self._stored.table(name)
        if name in _ROW_COLUMNS:
            table = self._stored.table(name)
            if name == "predictions":  # Five repeats of one row do not make a group.
                table = table.take(np.unique(table["row"], return_index=True)[1])
            allowed = (n for n in table.column_names if _matches(n, _ROW_COLUMNS[name]))
            return table.select([n for n in allowed if name != "sample" or n not in self._ids])
        if name not in _FILTERS:
            return pa.table({})
        records = _FILTERS[name](self, self._stored.records(name))
        return pa.Table.from_pylist(records, self._stored.table(name).schema)

    def records(self, name: str, **equal: object) -> list[Record]:
        return [] if name in _ROW_COLUMNS else super().records(name, **equal)

    @cached_property
    def _stored(self) -> FolderView:
        return FolderView(self.folder)

    @cached_property
    def _ids(self) -> set[str]:
        """The columns whose values may stand for people, as any text may."""
        columns, named = self._stored.cleaned_columns(), self._stored.listed_columns
        coded = named("features.categorical") | set(filter(is_named_like_id, columns))
        levelled = {
            name
            for name, facts in columns.items()
            # The two levels of a yes or no name nobody.
            if facts["distinct"] > 2 and (facts["kind"] == "text" or name in coded)
        }
        split = {name for name in named("split.column") if columns[name]["kind"] != "date"}
        harmless = named("output.report_levels", "dataset.target")
        return named(*_GROUP_SETTINGS) | split | (levelled - harmless)

    def _has_rare_class(self) -> bool:
        return len(self.records("distributions", column=self.target)) < len(self.classes)

    def _columns(self, records: list[Record]) -> list[Record]:
        """After cleaning only, since the difference from before describes the dropped rows."""
        return [
            {name: facts[name] for name in _COLUMN_FACTS} | self._figures(facts)
            for facts in records
            if facts["stage"] != "before"
        ]

    def _figures(self, facts: Record) -> Record:
        filled = facts["rows"] - facts["gaps"]
        return {
            name: _rounded(facts[name], facts)
            for name, share in _TAIL_SHARES.items()
            if facts["column"] not in self._ids and filled * share >= SMALLEST_GROUP
        }

    def _bins(self, records: list[Record]) -> list[Record]:
        """Without a level's quartiles, which are single rows' values."""
        target = self._stored.cleaned_columns().get(self.target)
        return [
            {name: one[name] for name in ("stage", "column", "level", "low", "high", "count")}
            | {"target_mean": target and _rounded(one["target_mean"], target)}
            for one in self._groups(records)
            if one["stage"] != "before" and one["column"] not in self._ids
        ]

    def _groups(self, records: list[Record]) -> list[Record]:
        return [
            one
            for one in records
            if min(one["count"], one.get("items", math.inf)) >= SMALLEST_GROUP
        ]

    def _rating_counts(self, records: list[Record]) -> list[Record]:
        """Many distinct ratings are stored as bins, whose centres would give the extremes."""
        digits = 2 if len(records) > 20 else 4
        return [r | {"rating": float(f"{r['rating']:.{digits}g}")} for r in self._groups(records)]

    def _long_tail(self, records: list[Record]) -> list[Record]:
        return [line for line in records if line["rank"] >= SMALLEST_GROUP]

    def _effects(self, records: list[Record]) -> list[Record]:
        """Common levels, and numbers away from the tails. Those are rows' values, so rounded."""
        kept, columns = [], self.cleaned_columns()
        for point in records:
            name, value = point["feature"], point["value"]
            if point["is_level"] and f"{name}={value}" in self._common.get(name, ()):
                kept.append(point)
            elif not point["is_level"] and (facts := columns.get(name, {})).get("q25") is not None:
                low, high = ("q25", "q75") if facts["q05"] is None else ("q05", "q95")
                rounded = _rounded(float(value), self._stored.cleaned_columns()[name])
                if rounded is not None and facts[low] <= rounded <= facts[high]:
                    kept.append(point | {"value": type(value)(rounded)})
        return list({(p["feature"], p["value"], p.get("class")): p for p in kept}.values())

    def _terms(self, records: list[Record]) -> list[Record]:
        terms = set(pluck(records, "term"))
        hidden = self._rare(terms)
        for column, facts in self.cleaned_columns().items():
            own = {term for term in terms if term.startswith(f"{column}=")}
            # If the reference level is rare, every figure that is measured from it gives it away.
            if 0 < len(own) < facts["distinct"] and self._common.get(column, set()) <= own:
                hidden |= {*own, "intercept"}
        kept = (record for record in records if record["term"] not in hidden)
        return [
            {name: record.get(name) for name in _TERM_FIGURES} | self._reference(record)
            for record in kept
        ]

    def _reference(self, record: Record) -> Record:
        column, level = record["term"].partition("=")[0], record.get("reference")
        return {"reference": level if f"{column}={level}" in self._common.get(column, ()) else None}

    @cached_property
    def _common(self) -> dict[str, set[str]]:
        """For each column, `column=level` of the levels that may be shown."""
        bins = grouped(self.records("distributions"), "column")
        return {name: {f"{name}={one['level']}" for one in own} for name, own in bins.items()}

    def _rare(self, terms: set[str]) -> set[str]:
        """The terms that name a word, or a level or flag that is not known to be common."""
        columns = self.cleaned_columns()
        unknown = terms.difference(["intercept"], columns, *self._common.values())
        flags = {n for n in terms & columns.keys() if columns[n]["distinct"] == 2}
        sizes = grouped(self._stored.records("distributions"), "column")
        rare_flags = {
            n for n in flags if min(pluck(sizes.get(n, ()), "count"), default=0) < SMALLEST_GROUP
        }
        names = map(re.escape, sorted(columns, key=len, reverse=True))
        known = re.compile("|".join([*names, _TERM_SYNTAX]))
        return rare_flags | {term for term in unknown if known.sub("", term)}

    def _findings(self, records: list[Record]) -> list[Record]:
        def is_allowed(finding: Record) -> bool:
            terms = json.loads(finding.get("fields") or "{}").get("terms")
            if not isinstance(terms, list):
                return finding["kind"] in _FINDINGS
            return finding["kind"] in _FINDINGS + _FINDINGS_ON_TERMS and not self._rare(set(terms))

        return [r if is_allowed(r) else {"kind": r["kind"], "message": WITHHELD} for r in records]

    def _summary(self, records: list[Record]) -> list[Record]:
        return [line for line in records if _matches(line["label"], _SUMMARY_LABELS)]

    def _specifications(self, records: list[Record]) -> list[Record]:
        """Without any term, or reference, that one of its runs withholds from its own table."""
        hidden: set[str] = set()
        for name in (name for name in records[0] if name.startswith("run ")):
            number = int(name.removeprefix("run "))
            stored, shown = (
                {(r["term"], r.get("reference")) for r in view.run(number).records("coefficients")}
                for view in (self._stored, self)
            )
            hidden |= {term for term, _ in stored - shown}
        # Under several classes, a term's name has its class in front.
        endings = tuple(f": {term}" for term in hidden)
        return [r for r in records if not f": {r['term']}".endswith(endings)]

    def _without_errors(self, records: list[Record]) -> list[Record]:
        """The reason why a job or a trial failed may quote a cell."""
        return [record | {"error": record["error"] and WITHHELD} for record in records]


_FILTERS: dict[str, Callable[[AggregateView, list[Record]], list[Record]]] = {
    "coefficients": AggregateView._terms,
    "columns": AggregateView._columns,
    "distributions": AggregateView._bins,
    "effects": AggregateView._effects,
    "findings": AggregateView._findings,
    "labels": AggregateView._groups,
    "leaderboard": AggregateView._without_errors,
    "long_tail": AggregateView._long_tail,
    "marginal_effects": AggregateView._terms,
    "path_coefficients": AggregateView._terms,
    "rating_counts": AggregateView._rating_counts,
    "sources": AggregateView._groups,
    "specifications": AggregateView._specifications,
    "summary": AggregateView._summary,
    "support_errors": AggregateView._groups,
    "trials": AggregateView._without_errors,
}
"""The tables that are allowed in part, each with the method that picks the part."""


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _rounded(value: float | None, column: Record) -> float | None:
    """A figure on a column's scale, to the second digit of the column's spread."""
    if not value:
        return value
    if column["median"] is None:  # Of classes, a mean is a share.
        return round(value, 2)
    spread = abs(value) if column["scale"] == "log" else column["q95"] - column["q05"]
    if not spread:  # All but a few rows are alike, so any other figure describes those few.
        return value if value == column["median"] else None
    return round(value, 1 - math.floor(math.log10(spread)))
