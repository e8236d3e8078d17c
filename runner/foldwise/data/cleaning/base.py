"""The `cleaning` section of a config, and the base class of its rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeAlias, TypeVar, cast

from foldwise.config.limits import Limits
from foldwise.config.settings import Settings, Step
from foldwise.core.arrays import Flags
from foldwise.core.columns import present, resolve
from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.messages import Finding
from foldwise.core.results import State
from foldwise.core.sql.dialects import no_sql
from foldwise.core.wording import counted
from foldwise.data.sql.table import SqlTable

if TYPE_CHECKING:
    from foldwise.data.values.conventions import FileConventions

T = TypeVar("T")


ColumnValues: TypeAlias = "np.ndarray | pd.Series | pd.api.extensions.ExtensionArray"


class RuleEffect(NamedTuple):
    """The changes that a rule makes to a table. The ledger applies and records them."""

    columns: Mapping[str, ColumnValues] = {}
    """The new values of each column that it changes or adds."""
    keep: Flags | None = None
    """For each row, whether it stays."""
    renamed: Mapping[str, str] = {}
    """The new name of each column that it renames."""
    inputs: tuple[str, ...] = ()
    """The columns whose values decided the effect. Merely parsing a column does not count."""
    sources: Mapping[str, tuple[str, ...]] = {}
    """For a computed column, those that it is made from, if they are not all of `inputs`."""
    removed: tuple[str, ...] = ()
    """The columns that it drops."""
    uncomputed: pd.Index | None = None
    """New rows that it drops and so gives no values for, which leaves gaps in `columns`."""


class BadCells(NamedTuple):
    """Cells that could not be given a value."""

    columns: tuple[str, ...]
    rows: pd.Index
    problem: str
    """What is wrong, as it follows the columns' names: `is not a number`."""
    error: InputError


@dataclass
class RuleContext:
    """The file's conventions and the rule's stored state, and where it reports problems."""

    key: str
    """The rule's place in the config, for messages."""
    conventions: FileConventions
    place: Callable[[int], str]
    """Describes a row's position in the file, such as `line 7`."""
    learnt: State = field(default_factory=dict)
    predicting: bool = False
    """Whether these are rows to predict. They may lack columns, and a bad cell becomes a gap
    with a note instead of an error."""
    bad_cells: list[BadCells] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    utc_offsets: dict[str, np.ndarray] = field(default_factory=dict)
    """Each row's offset from UTC, for the columns of times that state a time zone."""

    def in_utc(self, times: pd.Series) -> pd.Series:
        """Convert local `times` to UTC, for ordering and subtracting. Features use local time."""
        offsets = self.utc_offsets.get(times.name)
        return times if offsets is None or times.dtype.kind != "M" else times - offsets[times.index]

    def find(self, names: Iterable[str], frame: pd.DataFrame) -> tuple[str, ...]:
        """Match `names` to the columns of `frame`. When predicting, absent ones are skipped."""
        if self.predicting:
            names = [name for name in names if present([name], frame.columns)]
        return resolve(names, frame.columns, self.key)

    def learn(self, name: str, make: Callable[[], T]) -> T:
        """Call `make` on the training file, store its JSON result as `name`, and reuse it later."""
        if name not in self.learnt:
            self.learnt[name] = make()
        return cast(T, self.learnt[name])

    def refuse(self, columns: Iterable[str], rows: pd.Index, what: str, why: str, fix: str) -> None:
        """Raise InputError for some bad cells or, when predicting, record them.

        Args:
            columns: The columns that hold them.
            rows: Their rows.
            what: Describes the first cell, such as `'x' in column 'age'`.
            why: What is wrong with it, such as `is not a number`.
            fix: A sentence of advice.
        """
        more = f" ({counted(len(rows), 'row')} in all)" if len(rows) > 1 else ""
        error = InputError(f"{self.key}: {what} on {self.place(rows[0])} {why}{more}. {fix}")
        if not self.predicting:
            raise error
        self.bad_cells.append(BadCells(tuple(columns), rows, why, error))


class Rule(Step):
    """One step of the cleaning, which gets a line in the ledger."""

    packages = ("foldwise.data.cleaning.rules",)
    computes: ClassVar[bool] = False
    """Whether the columns that it writes are computed from all of `RuleEffect.inputs`."""

    def apply(self, frame: pd.DataFrame, context: RuleContext) -> RuleEffect:
        """Return the changes to make, without modifying `frame`.

        Args:
            frame: The table as the earlier rules left it.
            context: Finds columns, stores what the rule learns, and takes its findings.
        """
        raise NotImplementedError

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        """Make the changes that `apply` makes to new rows, in SQL. No row is dropped.

        Args:
            table: The columns that the model needs, as the earlier rules left them.
            learnt: What the rule stored in training.
        """
        raise no_sql(
            f"The cleaning rule `{self}`",
            "Use `derive` in its place, or apply it to the data before training.",
        )

    def reads_other_rows(self, learnt: State) -> bool:
        """Whether a new row's values depend on other rows, so that a file must be read whole."""
        return False

    def text_before(self, text_after: set[str]) -> set[str]:
        """The columns that must still be text before this rule, given those needed after it."""
        return text_after

    def admit(self, limits: Limits, key: str) -> None:
        """Raise InputError, before any data is read, if the rule at `key` cannot be run within
        `limits`."""

    def __str__(self) -> str:
        """The rule for the ledger, much as it is written in a config."""
        parts = []
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.default is MISSING or value != setting.default:
                label = "" if setting.name == self.shorthand else f"{setting.name} "
                parts.append(label + written(value))
        return f"{self.name}: {'; '.join(parts)}" if parts else self.name


def written(value: object) -> str:
    """A setting's value as the ledger shows it."""
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={written(item)}" for key, item in value.items())
    if isinstance(value, tuple):
        return ", ".join(map(written, value))
    return f"{value:.15g}" if isinstance(value, float) else " ".join(str(value).split())


class Cleaning(Settings):
    """What makes the rows of the file into the rows of the study."""

    rules: tuple[Rule, ...] = ()
    """Applied in order, once, before the split. Each is a line of the ledger."""

    def keyed(self) -> list[tuple[str, Rule]]:
        """Each rule with its config key, for messages."""
        return [(f"cleaning.rules[{at}].{rule.name}", rule) for at, rule in enumerate(self.rules)]

    def admit(self, limits: Limits) -> None:
        for key, rule in self.keyed():
            rule.admit(limits, key)

    def text_columns(self, at_the_end: Iterable[str]) -> set[str]:
        """The file's columns to read as text: those that rules parse, and those in `at_the_end`."""
        names = set(at_the_end)
        for rule in reversed(self.rules):
            names = rule.text_before(names)
        return names
