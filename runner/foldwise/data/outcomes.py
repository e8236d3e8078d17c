"""Inspecting a target column: its classes, its positive class, and a suitable GLM family."""

from __future__ import annotations

from foldwise.core.errors import InputError
from foldwise.core.lazy import np, pd
from foldwise.core.wording import listed
from foldwise.data.dataset import Dataset
from foldwise.data.values.kinds import column_kind

_POSITIVE_WORDS = ("yes", "true", "1", "y")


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


def class_counts(column: pd.Series, dataset: Dataset) -> dict[str | float, int]:
    """Count the rows of each class, in sorted order except that a positive class comes last."""
    found = column.value_counts().sort_index()
    values = found.index.tolist()
    if column_kind(column) == "number" and all(value % 1 == 0 for value in values):
        values = list(map(int, values))
    counts = dict(zip(values, found.tolist(), strict=True))
    if len(counts) == 2:
        positive = _positive(counts, dataset)
        counts[positive] = counts.pop(positive)
    elif dataset.positive is not None:
        raise InputError(
            f"dataset.positive needs two classes, but '{column.name}' has {len(counts):,}. Remove "
            "it, or merge classes with a `replace` rule."
        )
    return counts


def _positive(counts: dict[str | float, int], dataset: Dataset) -> str | float:
    """Choose the positive class: `dataset.positive`, or else a word such as `yes`, or else the
    rarer."""
    wanted = _POSITIVE_WORDS if dataset.positive is None else (dataset.positive.casefold(),)
    named = [value for value in counts if str(value) == dataset.positive]
    named += [value for word in wanted for value in counts if str(value).casefold() == word]
    if not named and dataset.positive is not None:
        raise InputError(
            f"dataset.positive={dataset.positive} is not a class of '{dataset.target}'. Choose "
            f"from: {listed(counts)}."
        )
    return named[0] if named else min(reversed(counts), key=counts.__getitem__)
