"""The settings of standard errors, which every model with significance tests shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from foldwise.config.settings import Between, Columns
from foldwise.core.arrays import Flags, Integers
from foldwise.core.columns import resolve
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.wording import counted
from foldwise.data.cleaned import Cleaned
from foldwise.data.values.kinds import column_kind
from foldwise.tabular.design.base import Design
from foldwise.tabular.inference.dependence import (
    CLASSIC,
    FEWEST_BLOCKS,
    Dependence,
    Errors,
    time_blocks,
)
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.models.grouped import group_codes

_YEARS = 1800, 2200
"""An absorbed column of whole numbers in this range is taken to hold calendar years."""


class RobustErrors(TabularModel):
    """A model with significance tests. It gets their `dependence` here, and calls `sandwich`."""

    errors: Errors = "auto"
    """The standard errors. `auto` allows for unequal variances, weights, `dataset.group`, absorbed
    panels and `dataset.time`, with corrections for small samples. The others are the textbook
    formulas: `hc1` and `hc3` allow unequal variances, `cluster` also correlation within groups of
    rows, and `newey_west` correlation between nearby times."""
    cluster: Columns | None = None
    """The column to cluster the errors by, in place of `dataset.group`. `cluster` takes two too."""
    time: str | None = None
    """The column of dates or numbers that orders the rows, in place of `dataset.time`."""
    lags: Annotated[int, Between(0)] | Literal["auto"] = "auto"
    """How many periods apart `newey_west` allows correlation. `auto` is 4 (T / 100)^(2/9)."""

    @property
    def standard_errors(self) -> str:
        return self.errors

    def check(self, key: str) -> None:
        if self.cluster and self.time:
            raise InputError(f"Set only one of {key}.cluster and {key}.time.")
        for name, kind in ("cluster", "cluster"), ("time", "newey_west"):
            if getattr(self, name) and self.errors not in ("auto", kind):
                raise InputError(
                    f"{key}.{name} needs {key}.errors to be auto or {kind}, and it is "
                    f"{self.errors}. Change one of the two."
                )
        if len(self.cluster or ()) > (2 if self.errors == "cluster" else 1):
            raise InputError(
                f"{key}.cluster takes one column, or one or two with {key}.errors=cluster."
            )

    def check_data(self, data: Cleaned) -> None:
        if self.errors == "cluster" and not (self.cluster or data.dataset.group):
            raise InputError("model.errors=cluster needs model.cluster=COLUMN or dataset.group.")
        if self.errors == "newey_west" and not (self.time or data.dataset.time):
            raise InputError("model.errors=newey_west needs model.time=COLUMN or dataset.time.")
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

    def dependence(self, design: Design, informative: Flags | slice = slice(None)) -> Dependence:
        """Describe which rows of `design` may be correlated, for this kind of standard errors.

        Only `informative` rows count toward the number of clusters.
        """
        if self.errors == "classic":
            return CLASSIC
        if self.errors in ("hc1", "hc3"):
            return Dependence(self.errors, self.errors.upper())
        name, columns, is_time = self._grouping(design)
        if not columns:
            return Dependence("auto", "robust (HC2)")
        found = self._clustered(name, columns, is_time, informative)
        times = design.structure.times
        if is_time or times is None or not self._allows_for_shocks(design):
            return found
        by_time = self._clustered(str(design.structure.time_column), [times], True, informative)
        if by_time.count < FEWEST_BLOCKS:
            return found
        label = f"{found.label}, or where larger {by_time.label}"
        return replace(found, label=label, by_time=by_time)

    def _allows_for_shocks(self, design: Design) -> bool:
        """Whether the errors must allow for what befalls all the groups at one time."""
        names = resolve(sum(self.groups.values(), ()), design.origin.frame.columns, "model")
        is_absorbed = design.structure.time_column in names
        return self.errors == "auto" and not self.cluster and not is_absorbed

    def _clustered(
        self,
        name: str,
        columns: Sequence[Integers | pd.Series],
        is_time: bool,
        informative: Flags | slice,
    ) -> Dependence:
        codes = [pd.factorize(own, sort=is_time)[0] for own in columns]
        is_blocked = is_time and self.errors == "auto"
        codes = [time_blocks(*codes)] if is_blocked else codes
        count = min(int(np.count_nonzero(np.bincount(own[informative]))) for own in codes)
        label, lags = f"clustered by {name}", None
        unit = f"{'periods' if is_time else 'clusters'} of {name}"
        if is_blocked:
            label = f"clustered by {counted(count, 'consecutive period')} of {name}"
        elif is_time:
            lags = int(4 * (count / 100) ** (2 / 9)) if self.lags == "auto" else self.lags
            # With several rows to a period, the same formula on their sums is Driscoll and Kraay's.
            authors = "Newey-West" if codes[0].max() + 1 == len(codes[0]) else "Driscoll-Kraay"
            label = f"{authors}, {counted(lags, 'lag')}"
        if self.errors == "auto":
            label += " (CR2)"
        time = name if is_time else None
        return Dependence(self.errors, label, tuple(codes), count, lags, unit, time)

    def _grouping(self, design: Design) -> tuple[str, Sequence[Integers | pd.Series], bool]:
        """What relates the rows: its name, its one or two columns, and whether it is a time."""
        frame, structure = design.origin.frame, design.structure
        if names := self._columns(frame):
            columns = [frame[name].iloc[design.rows] for name in names]
            return " and ".join(names), columns, bool(self.time)
        if self.errors != "newey_west":
            if structure.groups is not None:
                return structure.group_label, [structure.groups], False
            if self.groups and self.has_group_effects and (panel := self._panel(design)):
                return panel[0], [panel[1]], False
        if structure.times is not None:
            return str(structure.time_column), [structure.times], True
        return "", [], False

    def _panel(self, design: Design) -> tuple[str, Integers] | None:
        """The unit of a panel, with its codes: the first column with effects that is not a time."""
        codes = {design.terms[at].name: own for at, own in group_codes(design).items()}
        names = resolve(sum(self.groups.values(), ()), codes, "model")
        units = [name for name in names if not _is_time(design, name)]
        if not units and design.structure.times is not None:
            return None
        name = (units or names)[0]
        return name, codes[name]

    @property
    def _key(self) -> str:
        return "model.time" if self.time else "model.cluster"

    def _columns(self, frame: pd.DataFrame) -> Columns:
        return resolve([self.time] if self.time else self.cluster or (), frame.columns, self._key)


def _is_time(design: Design, name: str) -> bool:
    """Whether a column is `dataset.time`, or holds dates or calendar years."""
    column = design.origin.frame[name]
    if name == design.structure.time_column or column_kind(column) == "date":
        return True
    years = pd.to_numeric(pd.Series(column.iloc[:1000].unique()), errors="coerce")
    return bool((years.between(*_YEARS) & (years % 1 == 0)).all())
