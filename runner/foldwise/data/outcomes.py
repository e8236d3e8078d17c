"""Inspecting a target column: its classes, its positive class, and a suitable GLM family."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.wording import counted, listed, nearest
from foldwise.data.cleaned import Cleaned
from foldwise.data.values.class_labels import affirming_label, same_class
from foldwise.data.values.kinds import column_kind
from foldwise.data.values.text import as_text

ClassValue: TypeAlias = str | float


class FoundClasses(NamedTuple):
    counts: dict[ClassValue, int]
    """The rows of each class, in sorted order except that a positive class comes last."""
    positive_is_guess: bool = False
    """Whether there are two classes, and nothing shows which is the positive one."""


def suited_family(column: pd.Series) -> str:
    """Choose the usual GLM family for a column, from its sign and whether it is whole numbers."""
    values = column.to_numpy()
    if values.min() < 0:
        return "gaussian"
    if (values == np.floor(values)).all():
        return "poisson"
    return "gamma" if values.min() > 0 else "tweedie"


def has_two_values(column: pd.Series) -> bool:
    # The first rows settle it for nearly every column of numbers.
    return bool(column.iloc[:100].nunique() <= 2 and column.nunique() == 2)


def find_classes(data: Cleaned) -> FoundClasses:
    """Count the rows of each class of the target, and of two classes choose the positive one."""
    column = data.frame[data.dataset.target]
    _refuse_test_only_classes(column, data)
    found = column.value_counts().sort_index()
    values = found.index.tolist()
    if column_kind(column) == "number" and all(value % 1 == 0 for value in values):
        values = list(map(int, values))
        padded = {int(label): label for label in data.target_codes if label.isdecimal()}
        values = [padded[value] for value in values] if padded.keys() >= {*values} else values
    counts = dict(zip(values, found.tolist(), strict=True))
    if len(counts) == 2:
        positive, is_guess = _positive(counts, data)
        counts[positive] = counts.pop(positive)
        return FoundClasses(counts, is_guess)
    if data.dataset.positive is not None:
        fix = Fix.removing("dataset.positive")
        raise InputError(
            f"dataset.positive needs two classes, but '{column.name}' has {len(counts):,}. Remove "
            f"it with {fix}, or merge classes with a `replace` rule.",
            fix,
        )
    return FoundClasses(counts)


def _refuse_test_only_classes(column: pd.Series, data: Cleaned) -> None:
    """Stop if `dataset.test_path` has a class that no training row has."""
    if data.held_out is None:
        return
    known = column[~data.held_out].unique()
    if (unknown := column[~column.isin(known)]).empty:
        return
    name, labels = str(column.name), [as_text(value) for value in unknown.unique()]
    trained = sorted(map(as_text, known))
    rule, likeliest = {"columns": [name], "old": labels}, nearest(labels[0], trained)
    fixes = [Fix.adding("cleaning.rules", [{"replace": rule}])]
    advice = f"To leave those rows out of the score, use {fixes[0]}."
    if likeliest and len(labels) == 1:
        fixes.insert(0, Fix.adding("cleaning.rules", [{"replace": rule | {"new": likeliest}}]))
        advice = f"If that means '{likeliest}', use {fixes[0]}. {advice}"
    else:
        advice = f"Give each its class with a `replace` rule. {advice}"
    raise InputError(
        f"dataset.test_path: '{name}' is {listed(map(repr, labels))} in "
        f"{counted(len(unknown), 'test row')}, but the training rows have only "
        f"{listed(map(repr, trained))}. {advice}",
        *fixes,
    )


def _positive(counts: dict[ClassValue, int], data: Cleaned) -> tuple[ClassValue, bool]:
    """Choose the positive one of two classes, and say whether that is a guess."""
    values = {str(value): value for value in counts}
    codes = {data.target_codes.get(label, label): label for label in values}
    if (typed := data.dataset.positive) is not None:
        if (named := same_class(typed, values) or codes.get(typed)) is None:
            raise InputError(
                f"dataset.positive={typed} is not a class of '{data.dataset.target}'. Choose "
                f"from: {listed(counts)}."
            )
        return values[named], False
    worded = affirming_label(*values)
    if codes.keys() in ({"0", "1"}, {"-1", "1"}):
        # The codes decide, as they do in Stata, but a label that says otherwise is a doubt.
        return values[codes["1"]], worded not in (None, codes["1"])
    if worded is not None:
        return values[worded], False
    return values.get("1", min(reversed(counts), key=counts.__getitem__)), True
