"""Columns of codes with value labels, as Stata, SPSS and SAS files have them.

The training file decides how such a column is read. That decision is a `Codebook`, which is stored
with the model and applied unchanged to every later file.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from foldwise.core.lazy import np, pa
from foldwise.data.values.missing_codes import could_be_code
from foldwise.data.values.numbers import FLOAT
from foldwise.data.values.text import RawColumn, TextColumn, as_text

_NON_ANSWER_WORDS = (
    r"(do(es)? ?n.?t|do(es)? not|did ?n.?t|did not) (know|answer|apply)|can.?t (say|choose)"
    r"|dk|dk ?na|na|nap|iap|n\.?a\.?p?\.?|n/a|niu|ref|refus(ed|al)( to answer)?|declined to \w+"
    r"|no (answer|response|reply|data|information)|(item )?non-?response|inapplicable|unknown"
    r"|not (applicable|asked|answered|ascertained|available|stated|reported|known|in universe)"
    r"|(system |user )?missing( data| values?)?|skipped( on web)?|(valid|legitimate) skip"
    r"|(prefer|would rather) not (to )?(say|answer)"
    r"|keine angabe|wei(ß|ss) nicht|trifft nicht zu|verweigert"
    r"|ne sait pas|nsp|refus|sans réponse|no sabe|no contesta|no responde|ns/nc"
)
_NON_ANSWER = re.compile(
    rf"(\W*\d+\W+)?\W*({_NON_ANSWER_WORDS})(\W+(or )?({_NON_ANSWER_WORDS})){{0,3}}\W*(\(.*\))?",
    re.IGNORECASE,
)
"""A whole label such as `Don't know`, `-9. Refused` or `DK/NA (volunteered)`."""
_LEVELS_SHARE = 2 / 3
"""A column is read as levels if more than this share of its distinct codes have a name. A scale
that is labelled only at its ends and its middle stays below it."""
_APART = 3
"""How far from the other values a labelled code such as 9 must lie to be taken as a non-answer."""


@dataclass(frozen=True)
class ValueLabels:
    """What a file declares about one column."""

    labels: dict[str, str]
    """The label of each code. Codes are written as `as_text` writes them."""
    is_ordinal: bool = False

    @classmethod
    def of(cls, labels: Mapping[object, str], is_ordinal: bool) -> ValueLabels:
        named = {as_text(code).strip(): label.strip() for code, label in labels.items()}
        return cls({code: label for code, label in named.items() if code and label}, is_ordinal)


@dataclass(frozen=True)
class Codebook:
    """How a labelled column is read. Its fields are JSON values."""

    labels: dict[str, str]
    """The label of each code that is an answer, in the order of the codes."""
    as_levels: bool
    """Whether the labels replace the codes. If not, the column keeps its codes."""
    non_answers: dict[str, str] = field(default_factory=dict)
    """The label of each code that becomes a gap."""
    non_answers_found: list[str] = field(default_factory=list)
    """Those of the codes that the training file holds."""
    is_ordinal: bool = False

    @classmethod
    def learn(
        cls, column: RawColumn, declared: ValueLabels, real: Collection[str], keep_codes: bool
    ) -> Codebook:
        """Decide how to read a column of the training file.

        Args:
            column: Its codes.
            declared: Its value labels.
            real: Codes or labels that the user says are answers.
            keep_codes: Whether the codes are wanted, whatever the labels are.
        """
        used = set(TextColumn.of(column).values.drop_null().to_pylist())
        labels = declared.labels
        doubtful = {code for code, label in labels.items() if _is_non_answer(label)}
        named = {code for code in used - doubtful if not _is_number(labels.get(code, code), code)}
        as_levels = len(named) > _LEVELS_SHARE * len(used - doubtful)
        if not as_levels and isinstance(column, np.ndarray):
            doubtful |= _outlying_codes(labels, used - doubtful - named)
        non_answers = {
            code: label
            for code, label in labels.items()
            if code in doubtful and code not in real and label not in real
        }
        as_levels = as_levels and not keep_codes
        answers = (labels.keys() | (used if as_levels else ())) - non_answers.keys()
        ordered = {code: labels.get(code, code) for code in sorted(answers, key=_code_order)}
        if as_levels:
            ordered = _with_distinct_labels(ordered)
        found = [code for code in non_answers if code in used]
        return cls(ordered, as_levels, non_answers, found, declared.is_ordinal)

    def read(self, column: RawColumn, declared: ValueLabels | None = None) -> RawColumn:
        """Convert a column of codes or of labels. `declared` holds that file's own value labels.

        Where a later file gives a known label another code, the label decides.
        """
        own = declared.labels if declared else {}
        codes = {label: code for code, label in (self.non_answers | self.labels).items()}

        def code_of(cell: str) -> str | None:
            """The training file's code for a cell, or None if it has none."""
            if cell not in own:
                whole = re.sub(r"\.0+$", "", cell)
                is_code = whole in self.labels or whole in self.non_answers
                return codes.get(cell, whole if is_code else None)
            if self.non_answers.get(cell) == own[cell]:
                return cell
            return codes.get(_with_code(own[cell], cell)) or codes.get(own[cell])

        def converted(cell: str) -> str | None:
            code, label = code_of(cell), own.get(cell, cell)
            if code in self.non_answers or (not code and cell in own and _is_non_answer(label)):
                return None
            if self.as_levels:
                return self.labels[code] if code else label
            return cell if cell in own else code or cell

        cells = TextColumn.of(column)
        values = [cell and converted(cell) for cell in cells.values.to_pylist()]
        if isinstance(column, np.ndarray) and not self.as_levels:
            is_gap = np.array([value is None for value in values])[cells.codes]
            return np.where(is_gap, np.array(None, column.dtype), column)
        return pa.array(values, pa.large_string()).take(cells.codes)


def _is_non_answer(label: str) -> bool:
    return _NON_ANSWER.fullmatch(label) is not None


def _is_number(label: str, code: str) -> bool:
    """Whether a label only repeats its code, as `12` or `12 years` does for 12."""
    return re.fullmatch(rf"{re.escape(code)}(\.0+)?( (years?|or \w+))?\+?", label) is not None


def _outlying_codes(labels: Mapping[str, str], plain: Collection[str]) -> set[str]:
    """Find labelled codes such as -1 or 99 that lie apart from a column's `plain` numbers.

    This finds non-answers whose labels are in any wording or language.
    """
    numbers = [float(code) for code in plain]
    if len(numbers) < _APART:
        return set()
    low, high = min(numbers), max(numbers)
    return {
        code
        for code, label in labels.items()
        if FLOAT.fullmatch(code)
        and could_be_code(value := float(code))
        and not _is_number(label, code)
        and (value >= high + _APART or value <= low - _APART or value < 0 <= low)
    }


def _code_order(code: str) -> tuple[float, str]:
    return float(code) if FLOAT.fullmatch(code) else np.inf, code


def _with_code(label: str, code: str) -> str:
    return f"{label} ({code})"


def _with_distinct_labels(labels: dict[str, str]) -> dict[str, str]:
    """Keep codes that share a label apart, as `Newton (3)` and `Newton (4)`."""
    counts = Counter(labels.values())
    return {
        code: _with_code(label, code) if counts[label] > 1 else label
        for code, label in labels.items()
    }
