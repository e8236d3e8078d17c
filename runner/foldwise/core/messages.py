"""Findings and notes, kept as a kind and fields until their sentence is needed.

A template is a format string that holds no text from the user; all such text goes in the fields. A
field is formatted by `wording.shown`, and a list by `wording.listed`. Besides Python's own format
specs, `{count:row}` gives `2 rows`, and `{names:3}` lists at most three.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from string import Formatter

from foldwise.core.arrays import Flags, Integers
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.wording import counted, listed, shown


class _Sentences(Formatter):
    def format_field(self, value: object, format_spec: str) -> str:
        if isinstance(value, list | tuple):
            return listed(value, int(format_spec)) if format_spec else listed(value)
        if isinstance(value, int) and len(format_spec) > 1 and format_spec[0].isalpha():
            return counted(value, format_spec)
        return format(value, format_spec) if format_spec else shown(value)


class Harm(StrEnum):
    """How much damage it would do to overlook a finding. Findings are shown in this order."""

    CRITICAL = "critical"
    """The scores do not measure what they claim to, as under a leak."""
    SERIOUS = "serious"
    """The scores are right, but the model should not be used as it is."""
    MODERATE = "moderate"
    """Some figure may mislead, or the run could be improved."""
    MINOR = "minor"
    """Worth knowing, but it changes no conclusion. The report folds it away."""


class Finding:
    """A warning about a run's results. Its sentence ends with the fix.

    A report that withholds individual rows shows only its kind, since it might quote a cell.

    Args:
        kind: A stable name for this sort of finding.
        template: The sentence, as a format string.
        harm: How much it matters, which decides its place among the findings.
        fields: The values that fill it in. Advice to change a setting is a field that holds a
            `Fix`. If there are several, they are alternatives, and the best comes first.
    """

    def __init__(
        self, kind: str, template: str, /, *, harm: Harm = Harm.MODERATE, **fields: object
    ) -> None:
        self.kind, self._template, self.harm = kind, template, harm
        self._fixes = {k: v for k, v in fields.items() if isinstance(v, Fix)}
        self.fields = {
            k: v.item() if isinstance(v, np.generic) else v
            for k, v in fields.items()
            if k not in self._fixes
        }
        """JSON values. One named `terms` must list every term whose name the sentence holds."""

    @property
    def message(self) -> str:
        return _Sentences().format(self._template, **self.fields, **self._fixes)

    @property
    def fixes(self) -> tuple[Fix, ...]:
        """The fixes that the sentence advises."""
        return tuple(self._fixes.values())

    def as_error(self, lead: str = "") -> InputError:
        """An error with the same sentence, after `lead`, and the same fixes."""
        return InputError(lead + self.message, *self.fixes)


class AggregateFinding(Finding):
    """A finding that quotes no cell of the data, so it is shown even when rows are withheld.

    If its sentence names terms, the field `terms` must list them. It is then withheld whenever one
    of those terms is.
    """


class Note:
    """A warning about the predictions for some new rows."""

    def __init__(
        self, kind: str, rows: Flags | Integers, template: str, /, **fields: object
    ) -> None:
        """Make a note.

        Args:
            kind: A stable name for this sort of note.
            rows: The rows that it applies to, as flags or positions.
            template: The sentence, as a format string.
            fields: The values that fill it in. One may be an array, with a value for each of
                `rows`.
        """
        self.kind, self._template, self.fields = kind, template, fields
        self.rows: Integers = rows.nonzero()[0] if rows.dtype == bool else np.asarray(rows, int)

    def leave_out(self, rows: list[int]) -> None:
        """Remove these rows from the note."""
        kept = np.isin(self.rows, rows, invert=True)
        self.rows = self.rows[kept]
        self.fields = {
            k: v[kept] if isinstance(v, np.ndarray) else v for k, v in self.fields.items()
        }

    def sentences(self) -> str | np.ndarray:
        """Return one sentence if all the rows share it, or else an array with one per row."""
        for name, values in self.fields.items():
            if isinstance(values, np.ndarray):
                codes, distinct = pd.factorize(values, use_na_sentinel=False)
                texts = [self._sentence({name: value}) for value in distinct.tolist()]
                return np.asarray(np.array(texts, object)[codes])
        return self._sentence({})

    def _sentence(self, own_fields: dict[str, object]) -> str:
        return _Sentences().format(self._template, **(self.fields | own_fields))


def note_column(notes: Iterable[Note], row_count: int) -> pd.Series:
    """Each row's notes, joined by semicolons."""
    texts = np.full(row_count, "", object)
    for note in notes:
        earlier = texts[note.rows]
        texts[note.rows] = np.where(earlier == "", "", earlier + "; ") + note.sentences()
    return pd.Series(texts, dtype="str")


def rows_per_kind(notes: Iterable[Note]) -> Counter[str]:
    """How many rows have a note of each kind."""
    rows: dict[str, list[Integers]] = {}
    for note in notes:
        rows.setdefault(note.kind, []).append(note.rows)
    return +Counter({kind: len(np.unique(np.concatenate(parts))) for kind, parts in rows.items()})
