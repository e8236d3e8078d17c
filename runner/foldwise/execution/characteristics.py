"""The first table of a paper: each column of the data, by outcome or group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import Any

from foldwise.core.arrays import Floats, Integers
from foldwise.core.columns import resolve
from foldwise.core.lazy import np, pa, pd, special
from foldwise.core.results import Table
from foldwise.data.cleaned import Cleaned
from foldwise.data.identifiers import is_identifier, is_numeric_id
from foldwise.data.values.kinds import column_kind
from foldwise.execution.subgroups.levels import Levels, levels_of

_MOST_COLUMNS = 200
_MOST_LEVELS = 20
"""A text column with more levels than this is left out."""
_MOST_CODES = 6
"""Whole numbers with no more distinct values than this are counted as levels."""
_FIELDS = {
    **dict.fromkeys(("by", "group", "column", "level"), "string"),
    **dict.fromkeys(("rows", "gaps", "count"), "int64"),
    **dict.fromkeys(("share", "mean", "sd", "q25", "median", "q75"), "float64"),
    **dict.fromkeys(("standardised_difference", "p_value"), "float64"),
}

_Line = dict[str, Any]


def characteristics(data: Cleaned, by: Sequence[str]) -> dict[str, Table]:
    """Build characteristics.csv for the columns `by`, or else for the outcome if there is one."""
    dataset = data.dataset
    names: list[str | None] = [*dict.fromkeys(resolve(by, data.frame.columns, "output.by"))]
    if not names and dataset.target:
        outcomes = *dataset.outcome_columns.values(), dataset.target
        names = [next((name for name in outcomes if _has_levels(data.frame[name])), None)]
    lines = [line for name in names for line in _lines(data, name)]
    table = {
        field: pa.array([line.get(field) for line in lines], kind, from_pandas=True)
        for field, kind in _FIELDS.items()
    }
    return {"characteristics": table} if lines else {}


def _lines(data: Cleaned, by: str | None) -> Iterator[_Line]:
    """For each column, the lines of all the rows, which have no `group`, and then each group's."""
    members: dict[str | None, Any] = {None: slice(None)}
    if by is not None:
        codes, labels = _levels(data, by)
        members |= {label: np.flatnonzero(codes == code) for code, label in enumerate(labels)}
    weights, structure = data.weights, data.structure
    are_independent = weights is None and structure.groups is None and structure.times is None
    for name in islice((name for name in _described(data) if name != by), _MOST_COLUMNS):
        column, levels = data.frame[name], None
        if _has_levels(column):
            codes, levels = _levels(data, name)
            levels = levels[: column.nunique()]
        values = (
            column.to_numpy(float) if levels is None else np.where(column.isna(), np.nan, codes)
        )
        with np.errstate(all="ignore"):
            found = [
                _summary(values[rows], None if weights is None else weights[rows], levels)
                for rows in members.values()
            ]
            # Rows whose group is not known are shown, but are no group to compare with.
            known = found[1 : len(found) - bool(by and data.frame[by].hasnans)]
            compared = _comparison([own for own in known if own[0]["count"] is not None])
        if not are_independent:
            compared.pop("p_value", None)
        for group, own in zip(members, found, strict=True):
            labelled = {"by": by, "group": group, "column": name}
            yield from (labelled | line | (compared if group is None else {}) for line in own)


def _described(data: Cleaned) -> Iterator[str]:
    """The columns that describe the rows, and do not merely name, date or weigh them."""
    dataset = data.dataset
    labels = {dataset.id, dataset.user, dataset.item, dataset.weight, dataset.frequency}
    labels |= {*dataset.group_columns, *data.row_names}
    for name, column in data.frame.items():
        is_quantity = column_kind(column) == "number" and not is_numeric_id(column)
        if name not in labels and column.count() and (is_quantity or _has_levels(column)):
            yield str(name)


def _has_levels(column: pd.Series) -> bool:
    if column_kind(column) == "text":
        return column.nunique() <= _MOST_LEVELS and not is_identifier(column)
    # The first rows settle it for nearly every column of numbers.
    if column_kind(column) != "number" or column.iloc[:100].nunique() > _MOST_CODES:
        return False
    return bool(column.nunique() <= _MOST_CODES and not (column.dropna() % 1).any())


def _levels(data: Cleaned, name: str) -> Levels:
    """A column's levels or bands, with any grades in their own order and the gaps last."""
    codes, labels = levels_of(data.frame[name])
    ranks = {grade: rank for rank, grade in enumerate(data.grades.get(name, ()))}
    order = np.argsort([ranks.get(label, len(ranks)) for label in labels], kind="stable")
    return Levels(np.argsort(order)[codes], [labels[position] for position in order])


def _summary(values: Floats, weights: Floats | None, levels: list[str] | None) -> list[_Line]:
    """One line for a number, or one for each of the `levels` whose positions `values` holds."""
    is_known = ~np.isnan(values)
    values, weights = values[is_known], None if weights is None else weights[is_known]
    count = len(values)
    sizes: _Line = {"rows": len(is_known), "gaps": len(is_known) - count, "count": None}
    if not count or (weights is not None and not weights.any()):
        return [sizes | {"level": level} for level in levels] if levels else [sizes]
    if levels is not None:
        counts, totals = (np.bincount(values.astype(int), w, len(levels)) for w in (None, weights))
        return [
            sizes | {"level": level, "count": own, "share": share}
            for level, own, share in zip(levels, counts, totals / totals.sum(), strict=True)
        ]
    method: Any = "linear" if weights is None else "inverted_cdf"
    found = np.quantile(values, [0.25, 0.5, 0.75], method=method, weights=weights)
    quartiles = dict(zip(("q25", "median", "q75"), found, strict=True))
    # Measured from one of the values, a constant has no spread from rounding.
    mean = values[0] + np.average(values - values[0], weights=weights)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=weights) * count / (count - 1))
    return [sizes | {"count": count, "mean": mean, "sd": sd} | quartiles]


def _comparison(groups: list[list[_Line]]) -> _Line:
    """The largest standardised difference between two of the groups, and a test that all agree."""
    if len(groups) < 2:
        return {}

    def of(field: str) -> Any:
        return np.array([[line[field] for line in own] for own in groups])

    if "share" in groups[0][0]:
        differences = [_share_difference(*pair) for pair in combinations(of("share"), 2)]
        p_value = _pearson(of("count"))
    else:
        counts, means, variances = of("count")[:, 0], of("mean")[:, 0], of("sd")[:, 0] ** 2
        pooled = np.sqrt((variances[:, None] + variances) / 2)
        differences = (np.abs(means[:, None] - means) / pooled)[np.triu_indices(len(groups), 1)]
        p_value = _welch(counts, means, variances)
    largest = np.fmax.reduce(differences)
    return {"standardised_difference": largest if largest < np.inf else None, "p_value": p_value}


def _share_difference(first: Floats, second: Floats) -> float:
    """Yang and Dalton's distance between two sets of shares, the usual one for two levels."""
    if not (first * second).any():
        return np.inf
    covariance = (np.diag(first + second) - np.outer(first, first) - np.outer(second, second)) / 2
    gap = first - second
    return float(np.sqrt(gap @ np.linalg.pinv(covariance, 1e-10, hermitian=True) @ gap))


def _pearson(counts: Integers) -> float:
    """The χ² test, unless so few rows are expected in its cells that it fails Cochran's rule."""
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    if counts.shape[1] < 2 or expected.min() < 1 or (expected < 5).mean() > 0.2:
        return np.nan
    df = (len(counts) - 1) * (counts.shape[1] - 1)
    return float(special.chdtrc(df, ((counts - expected) ** 2 / expected).sum()))


def _welch(counts: Integers, means: Floats, variances: Floats) -> float:
    """Welch's analysis of variance, which for two groups is his t test."""
    size, precisions = len(counts), counts / variances
    shares = precisions / precisions.sum()
    doubt = ((1 - shares) ** 2 / (counts - 1)).sum() / (size**2 - 1)
    statistic = precisions @ (means - shares @ means) ** 2 / (size - 1)
    return float(special.fdtrc(size - 1, 1 / (3 * doubt), statistic / (1 + 2 * (size - 2) * doubt)))
