"""What the labels of a class target mean: which are the same, which are gaps, which is positive."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from foldwise.core.columns import normalise_name
from foldwise.data.values.numbers import normalise_characters
from foldwise.data.values.text import NUMBER_GAPS

MOST_LABELS = 500
"""A column with more distinct values is not a class target, and a later check will say so."""
_YES, _NO = {"yes", "y", "true", "t", "1"}, {"no", "n", "false", "f", "0"}
_POSITIVE_WORDS = {
    "yes", "true", "ja", "oui", "sí", "si", "positive", "pos", "+", ">", "present", "presence",
    "case", "malignant", "dead", "died",
}  # fmt: skip
_NEGATIVE_WORDS = {
    "no", "false", "nein", "not", "non", "none", "never", "without", "negative", "neg", "-", "<",
    "absent", "absence", "control", "placebo", "benign",
}  # fmt: skip
_NEGATING_PREFIXES = ("no", "not", "non", "un", "in", "im", "dis")
_WORD = re.compile(r"[^\W\d_]+|[<>]|[+-]$")


def _spelling(label: str) -> str:
    """A label without its letter case, spacing, surrounding quotes or final full stop."""
    plain = normalise_name(normalise_characters(label)).strip("'\"").rstrip(". ")
    return (
        re.sub(r"(?<=[^\W\d])[-_](?=[^\W\d])", " ", re.sub(r"^(\d+)\.0+$", r"\1", plain)) or label
    )


@dataclass(frozen=True)
class ClassLabels:
    """The classes of a text target, as the training file writes them. Fields are JSON values."""

    classes: list[str]
    real: list[str]
    """Labels that are never gaps, from `dataset.not_missing`."""
    merges: bool = True
    """Whether other spellings of a class are read as that class."""

    @classmethod
    def learn(cls, counts: Mapping[str, int], real: Collection[str], merges: bool) -> ClassLabels:
        """Find the classes among labels with these row `counts`, each in its commonest spelling."""
        labels = sorted(counts, key=lambda label: (label.isdigit(), -counts[label], label))
        answers = [label for label in labels if label in real or not _is_gap(label, labels)]
        # In a column of `x` and `-`, or of `EU` and `NA`, the mark has to be the other class.
        if len(set(map(_spelling, answers))) > 1:
            labels = answers
        if merges:
            is_yes_no = _are_yes_and_no(labels)
            labels = list({_key(one, is_yes_no): one for one in reversed(labels)}.values())
        return cls(sorted(labels), list(real), merges)

    def resolve(self, label: str) -> str | None:
        """Return the class that a label stands for, None for a gap, or else the label itself."""
        if label in self.classes:
            return label
        if self.merges:
            is_yes_no = _are_yes_and_no(self.classes)
            key = _key(label, is_yes_no)
            for known in self.classes:
                if _key(known, is_yes_no) == key:
                    return known
        return None if label not in self.real and _is_gap(label, self.classes) else label


def _key(label: str, is_yes_no: bool) -> str:
    """The form in which two spellings of one class are equal."""
    spelling = _spelling(label)
    if is_yes_no and spelling in _YES | _NO:
        return "yes" if spelling in _YES else "no"
    return spelling


def _are_yes_and_no(labels: Collection[str]) -> bool:
    """Whether the labels, apart from marks of a gap, all say yes or no, and both occur."""
    spellings = {_spelling(label) for label in labels if label not in NUMBER_GAPS}
    return spellings <= _YES | _NO and bool(spellings & _YES) and bool(spellings & _NO)


def _is_gap(label: str, labels: Collection[str]) -> bool:
    """Whether `label` marks a missing value in a target that has these `labels`."""
    if label not in NUMBER_GAPS:
        return False
    if label.casefold() in ("none", "nil"):  # Often the lowest of several grades.
        return _are_yes_and_no(labels)
    return not (set(label) == {"-"} and "+" in labels)


def case_may_matter(label: str, other: str, classes: Collection[str]) -> bool:
    """Whether two labels that differ only in letter case may be two classes.

    They may if they are symbols and not words: the letters `a` and `A`, the genotypes `Aa` and
    `AA`, or `AaBb` and `AABB`.
    """
    if label == other or label.casefold() != other.casefold() or _are_yes_and_no(classes):
        return False
    words = re.findall(r"[^\W\d_]+", f"{label} {other}")
    is_short = max(map(len, words)) <= 2 and _spelling(label) != "no"
    return is_short or not all(word.isupper() or word[1:] == word[1:].lower() for word in words)


def same_class(typed: str, labels: Collection[str]) -> str | None:
    """Return the one of `labels` that the user means by `typed`, if there is one."""
    found = ClassLabels(list(labels), []).resolve(typed)
    return found if found in labels else None


def affirming_label(first: str, second: str) -> str | None:
    """Of two labels, return the one that says that something is so, if their wording shows it.

    For example `yes`, `tested_positive`, `>50K`, or `rust` beside `no rust`.
    """
    if _are_yes_and_no([first, second]):
        return first if _spelling(first) in _YES else second
    words = [set(_WORD.findall(_spelling(label))) for label in (first, second)]
    lead = _polarity(words[0], words[1]) - _polarity(words[1], words[0])
    return None if lead == 0 else first if lead > 0 else second


def _polarity(words: set[str], others: set[str]) -> int:
    """-1 if the words that only this label has deny something, 1 if they affirm it, or else 0."""
    own = words - others
    negations = {prefix + word for prefix in _NEGATING_PREFIXES for word in others}
    return -1 if own & (_NEGATIVE_WORDS | negations) else int(bool(own & _POSITIVE_WORDS))
