"""Features that give the target away."""

from __future__ import annotations

from collections.abc import Iterator

from runner.core.arrays import Floats, Integers, Rows
from runner.core.lazy import np
from runner.core.messages import Finding
from runner.tabular.features.columns import Inputs, Levels

_SAMPLE = 2000
_MOST_COLUMNS = 300
_SPARE_ROWS = 10
_EXACT = 1e-8


def leaks(inputs: Inputs, target: Floats, name: str) -> list[Finding]:
    rows = np.arange(0, len(target), -(-len(target) // _SAMPLE))
    if len(rows) < 2 * _SPARE_ROWS or np.ptp(target[rows]) == 0:
        return []
    for culprits, how in _determining(inputs, target, rows):
        template = (
            "'{target}' {relation} {columns}, so the score says nothing about real prediction. If "
            "these values are not known in advance, add them to features.drop."
        )
        return [Finding("leak", template, target=name, relation=how, columns=culprits)]
    return []


def _determining(inputs: Inputs, target: Floats, rows: Rows) -> Iterator[tuple[list[str], str]]:
    y = target[rows]
    numbers = {n: c[rows] for n, c in inputs.items() if not isinstance(c, Levels)}
    # A gap in one column would hide a sum of the others, so columns with many are left aside.
    numbers = {n: x for n, x in numbers.items() if np.isnan(x).mean() < 0.05}
    scales = [(numbers, y, "is an exact linear function of")]
    if y.min() > 0:
        logs = {n: np.log(x) for n, x in numbers.items() if np.nanmin(x) > 0}
        scales += [(numbers, np.log(y), "is an exact function of")]
        scales += [(logs, np.log(y), "is an exact product or ratio of")]
    if y.min() > -1:
        scales += [(numbers, np.log1p(y), "is an exact function of")]
    for columns, values, how in scales:
        if culprits := _exact_fit(columns, values):
            yield culprits, how
    for name, x in numbers.items():
        if np.nanmean((x - y) ** 2) < 1e-3 * y.var():
            yield [name], "is all but equal to"
    for name, column in inputs.items():
        if isinstance(column, Levels) and _fixes(column.codes[rows], y):
            yield [name], "has one value for each level of"


def _exact_fit(columns: dict[str, Floats], y: Floats) -> list[str]:
    """The columns of a linear fit that leaves no error, if there is one."""
    if not columns:
        return []
    X = np.column_stack(list(columns.values()))
    complete = ~np.isnan(X).any(axis=1)
    room = min(_MOST_COLUMNS, complete.sum() // 2, complete.sum() - _SPARE_ROWS)
    X, y = X[complete], y[complete]
    if room < 1 or np.ptp(y) == 0:
        return []
    X, y = (
        (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf),
        (y - y.mean()) / y.std(),
    )
    # With as many columns as rows any target fits exactly, so only the likeliest are tried.
    tried = np.sort(np.argsort(-np.abs(X.T @ y), kind="stable")[:room])
    X = X[:, tried]
    weights = np.linalg.solve(X.T @ X / len(y) + 1e-12 * np.eye(len(tried)), X.T @ y / len(y))
    if np.mean((y - X @ weights) ** 2) > _EXACT:
        return []
    names = list(columns)
    return [names[position] for position in tried[np.abs(weights) > 1e-3]]


def _fixes(codes: Integers, y: Floats) -> bool:
    """Whether the target is constant within each level, and the levels hold several rows each."""
    one_of_each = np.empty(codes.max() + 1)
    one_of_each[codes] = y
    return bool((one_of_each[codes] == y).all() and 2 * len(np.unique(codes)) <= len(y))
