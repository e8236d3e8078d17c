"""The settings of standard errors, which least squares and the generalised linear models share."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Literal, Self

from foldwise.config.settings import Between, Columns
from foldwise.core.arrays import Flags, Integers
from foldwise.core.columns import resolve
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding
from foldwise.core.results import Output
from foldwise.core.wording import counted
from foldwise.data.cleaned import Cleaned
from foldwise.data.values.kinds import column_kind
from foldwise.tabular.design.base import Design
from foldwise.tabular.linear.inference import Errors
from foldwise.tabular.linear.sandwich import Dependence
from foldwise.tabular.models.base import TabularModel

_LABELS = {"auto": "classic", "classic": "classic", "hc1": "HC1", "hc3": "HC3"}
_OF_A_TERM = "std_error", "t", "p_value", "lower", "upper", "ratio_lower", "ratio_upper"
_TESTS = {
    "coefficients": ("term", _OF_A_TERM),
    "marginal_effects": ("term", _OF_A_TERM),
    "joint_tests": ("feature", ("f_statistic", "p_value")),
    "feature_tests": ("feature", ("wald", "wald_p_value")),
}
"""For each table: the column that names its rows, and the columns that need standard errors."""


class RobustErrors(TabularModel):
    errors: Literal["auto", Errors] = "auto"
    """The standard errors. `hc1` and `hc3` allow unequal variances, `cluster` also correlation
    within groups of rows, and `newey_west` correlation between nearby times. `auto` clusters by
    the column of `split=group`. Otherwise it is `classic`, except that `logistic` and `glm` take
    the plain sandwich (HC0) under weights or overdispersion."""
    cluster: Columns | None = None
    """The one or two columns whose values group the rows, for `errors: cluster`."""
    time: str | None = None
    """The column of dates or numbers that orders the rows, for `errors: newey_west`."""
    lags: Annotated[int, Between(0)] | Literal["auto"] = "auto"
    """How many periods apart `newey_west` allows correlation. `auto` is 4 (T / 100)^(2/9)."""

    def check(self, key: str) -> None:
        if (self.errors == "cluster") != bool(self.cluster):
            raise InputError(
                f"Clustered errors need both {key}.errors=cluster and {key}.cluster=COLUMN."
            )
        if len(self.cluster or ()) > 2:
            raise InputError(f"{key}.cluster takes one or two columns. Name fewer.")
        if (self.errors == "newey_west") != bool(self.time):
            raise InputError(
                f"Newey-West errors need both {key}.errors=newey_west and {key}.time=COLUMN."
            )

    def check_data(self, data: Cleaned) -> None:
        for name in self._columns(data.frame):
            column = data.frame[name]
            if column.isna().any() or (column == column.iloc[0]).all():
                raise InputError(
                    f"{self._key} '{name}' needs a value in every row, and at least two different "
                    "ones. Fill its gaps with a cleaning rule, or name another column."
                )
            if self.time and column_kind(column) == "text":
                raise InputError(
                    f"model.time '{name}' holds text, which has no order in time. Make it dates "
                    "or numbers with a cleaning rule, or name another column."
                )

    def for_split(self, context: Context) -> Self:
        """Resolve `errors: auto` to clustered errors if the split groups the rows."""
        if self.errors == "auto" and context.groups:
            return replace(self, errors="cluster", cluster=context.groups)
        return self

    def dependence(self, design: Design, informative: Flags | slice = slice(None)) -> Dependence:
        """Describe which rows may be correlated. Only `informative` rows count a cluster."""
        frame = design.origin.frame
        if not (names := self._columns(frame)):
            return Dependence(_LABELS[self.errors])
        columns = (frame[name].iloc[design.rows] for name in names)
        codes: list[Integers] = [pd.factorize(own, sort=bool(self.time))[0] for own in columns]
        count = min(int(np.count_nonzero(np.bincount(own[informative]))) for own in codes)
        if self.cluster:
            return Dependence(f"clustered by {' and '.join(names)}", tuple(codes), count)
        lags = int(4 * (count / 100) ** (2 / 9)) if self.lags == "auto" else self.lags
        # With several rows to a period, the same formula on their sums is Driscoll and Kraay's.
        name = "Newey-West" if codes[0].max() + 1 == len(design.rows) else "Driscoll-Kraay"
        return Dependence(f"{name}, {counted(lags, 'lag')}", tuple(codes), count, lags)

    def without_unidentified_tests(self, described: Output, design: Design) -> Output:
        """Blank the errors and tests of terms that are estimated from a single cluster.

        The residuals of a cluster with an effect of its own sum to zero, so the sandwich estimator
        sees none of that effect's variance. The intercept is then the reference cluster's effect.
        """
        columns = self._columns(design.origin.frame)
        own = [
            term
            for term in design.terms
            if any(part.indicator and part.feature in columns for part in term.factors or [term])
        ]
        if not own:
            return described
        features = list(dict.fromkeys(term.feature for term in own))
        terms = [term.name for term in own]
        if any(feature in columns for feature in features):
            terms.append("intercept")
        tables = dict(described.tables)
        for name, (key, tests) in _TESTS.items():
            if table := dict(tables.get(name, {})):
                is_own = np.isin(table[key], terms if key == "term" else features)
                blanked = {c: np.where(is_own, np.nan, table[c]) for c in tests if c in table}
                tables[name] = table | blanked
        finding = AggregateFinding(
            "untestable_levels",
            "The levels of {features} have estimates but no standard errors, since the same "
            "column groups the rows and each level rests on one cluster. To leave the column out, "
            "add it to features.drop, or take it off features.terms.",
            features=features,
        )
        return described | Output(tables, [finding])

    @property
    def _key(self) -> str:
        return "model.time" if self.time else "model.cluster"

    def _columns(self, frame: pd.DataFrame) -> Columns:
        return resolve([self.time] if self.time else self.cluster or (), frame.columns, self._key)
