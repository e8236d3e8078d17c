"""Applying the cleaning rules in order, and recording what each one changed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Finding, Note
from foldwise.core.results import State
from foldwise.data.cleaning.base import Cleaning, Rule, RuleContext, RuleEffect
from foldwise.data.values.kinds import column_kind


@dataclass(frozen=True)
class LedgerEntry:
    """What one step did to one file."""

    order: int
    """A sort key that matches steps across files: odd for rules, even for steps between them."""
    rule: str
    rows_before: int
    dropped: Integers
    """The positions in the file of the dropped rows. New rows are only marked, not dropped."""
    cells_changed: int = 0
    decided_by: frozenset[str] = frozenset()
    """The file's columns whose values caused a drop or were overwritten. Gaps do not count."""
    inputs: frozenset[str] = frozenset()
    """The file's columns that the step read."""


@dataclass
class Ledger:
    """One file's table during cleaning, with a record of each step and each column's origin."""

    frame: pd.DataFrame
    """Indexed by position among the file's rows."""
    context: RuleContext
    entries: list[LedgerEntry] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._rules = 0
        self.notes: list[Note] = []
        """When predicting: the rows for which a rule could not compute its columns."""
        self.bad_cells = [(frozenset(bad.columns), bad) for bad in self.context.bad_cells]
        """When predicting: the cells that became gaps, each with its source columns in the file."""
        self.origins = {name: frozenset([name]) for name in self.frame.columns}
        """For each current column, the file's columns that it was computed from."""

    def clean(self, cleaning: Cleaning, learnt: Sequence[State]) -> None:
        """Apply every rule. `learnt` holds each rule's state, which training fills and later
        files reuse."""
        for (key, rule), state in zip(cleaning.keyed(), learnt, strict=True):
            context = replace(
                self.context, key=key, learnt=state, bad_cells=[], findings=self.findings
            )
            effect = rule.apply(self.frame, context)
            self.keep_bad_cells(context)
            self._record(rule, effect)

    def keep_bad_cells(self, context: RuleContext) -> None:
        """Record the cells that a step has turned into gaps."""
        self.bad_cells += [(self.made_from(bad.columns), bad) for bad in context.bad_cells]

    def made_from(self, names: Iterable[str]) -> frozenset[str]:
        """The file's columns that the current columns `names` were computed from."""
        return frozenset().union(*(self.origins[name] for name in names))

    def drop(self, rule: str, unwanted: Flags, *columns: str) -> None:
        """Drop unusable rows outside any rule. The ledger gets a line only if there are some."""
        if unwanted.any():
            entry = LedgerEntry(2 * self._rules, rule, len(self.frame), self._keep(~unwanted))
            self.entries.append(replace(entry, inputs=self.made_from(columns)))

    def _record(self, rule: Rule, effect: RuleEffect) -> None:
        before, inputs, changed = len(self.frame), self.made_from(effect.inputs), 0
        decided_by = frozenset() if rule.computes else inputs
        if effect.keep is not None:
            looked_at = () if effect.keep.all() else effect.inputs
            decided_by = self.made_from(n for n in looked_at if self.frame[n][~effect.keep].count())
        origins = dict.fromkeys(effect.columns, inputs) if rule.computes else {}
        origins |= {name: self.made_from(own) for name, own in effect.sources.items()}
        self.frame = self.frame.copy(deep=False)
        for name, values in effect.columns.items():
            column = pd.Series(values, self.frame.index, copy=False)
            if not self.context.predicting:
                old = self.frame.get(name)
                kept = slice(None) if effect.keep is None else effect.keep
                changed += _differences(None if old is None else old.iloc[kept], column.iloc[kept])
            self.frame[name] = column
        for name in (*origins, *effect.removed):
            self.context.utc_offsets.pop(name, None)
        self.origins |= origins
        for name in effect.removed:
            del self.frame[name], self.origins[name]
        if effect.uncomputed is not None and effect.columns:
            template = "{rule} gives this row no {columns}, so that is taken as a gap"
            rows, names = np.asarray(effect.uncomputed), list(effect.columns)
            self.notes.append(Note("not_computed", rows, template, rule=str(rule), columns=names))
        if effect.renamed:
            self.frame = self.frame.rename(columns=effect.renamed)
            self.origins = {effect.renamed.get(n, n): made for n, made in self.origins.items()}
            offsets = self.context.utc_offsets
            self.context.utc_offsets = {effect.renamed.get(n, n): own for n, own in offsets.items()}
        dropped = np.empty(0, np.intp) if effect.keep is None else self._keep(effect.keep)
        inputs = inputs.union(*origins.values())
        self.entries.append(
            LedgerEntry(
                2 * self._rules + 1, str(rule), before, dropped, changed, decided_by, inputs
            )
        )
        self._rules += 1

    def _keep(self, wanted: Flags) -> Integers:
        dropped = np.asarray(self.frame.index[~wanted])
        if len(dropped) and not self.context.predicting:
            self.frame = self.frame[wanted]
        return dropped


def _differences(before: pd.Series | None, after: pd.Series) -> int:
    if before is None:
        return int(after.count())
    same = before.isna().to_numpy() & after.isna().to_numpy()
    kinds = {column_kind(before), column_kind(after)}
    if len(kinds) == 1:
        same |= before.to_numpy(object if "text" in kinds else None) == after.to_numpy()
    elif kinds == {"text", "number"}:
        # Text that was a plain number already has only changed its type.
        same |= _plain_numbers(before) == _plain_numbers(after)
    return int((~same).sum())


def _plain_numbers(column: pd.Series) -> Floats:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return np.asarray(pd.to_numeric(values, errors="coerce").take(codes), float)
