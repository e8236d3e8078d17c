"""Detect leakage of a numeric target, allowing for rounding, missing values and a few typos."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from foldwise.core.arrays import Flags, Floats, Integers, Rows
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding, Harm
from foldwise.tabular.features.columns import Inputs, Levels

_SAMPLE = 2000
"""The most rows that are examined, which bounds the time."""
_MOST_COLUMNS = 300
"""The most columns in one least-squares fit."""
_SPARE_ROWS = 10
"""The fewest residual degrees of freedom with which an exact fit counts as evidence."""
_TYPOS = 0.01
"""The share of the rows that each of two rounds drops as outliers."""
_EXACT, _ROUNDED = 1e-8, 5e-3
"""The share of the variance that a fit may leave: in any case, and if rounding accounts for it."""
_FEWEST_ROUNDED_VALUES = 20
"""A column with fewer distinct values is taken to hold exact counts or codes."""


class _Column(NamedTuple):
    """A column as it was written, and whether it is used as `log(written + offset)`."""

    written: Floats
    is_logged: bool = False
    offset: int = 0

    @property
    def values(self) -> Floats:
        return np.log(self.written + self.offset) if self.is_logged else self.written

    def rounding_variance(self, rows: Rows) -> float:
        """How much of the variance of `values` on these rows may come from their rounding."""
        written = self.written[rows]
        steps = _rounding_steps(written)
        return (
            float(np.mean((steps / (written + self.offset) if self.is_logged else steps) ** 2)) / 12
        )


def leaks(inputs: Inputs, target: Floats, name: str, dates: Mapping[str, str]) -> list[Finding]:
    """At most one finding, which names the `inputs` that determine the target called `name`.

    `dates` maps each input that is a part of a date to that date's column.
    """
    rows = np.arange(0, len(target), -(-len(target) // _SAMPLE))
    if len(rows) < 2 * _SPARE_ROWS or np.ptp(target[rows]) == 0:
        return []
    for leaking, how in _exact_relations(inputs, target, rows):
        return [leak_finding(name, how, leaking, dates)]
    return []


def leak_finding(
    target: str, relation: str, inputs: list[str], dates: Mapping[str, str]
) -> Finding:
    """The finding that `target` has the `relation`, such as "is a function of", to `inputs`."""
    columns = list(dict.fromkeys(dates.get(name, name) for name in inputs))
    fix = Fix.adding("features.drop", columns)
    template = (
        "'{target}' {relation} {columns}, so the score says nothing about real prediction. If "
        "these values are not known in advance, drop them with {fix}."
    )
    return AggregateFinding(
        "leak",
        template,
        harm=Harm.CRITICAL,
        target=target,
        relation=relation,
        columns=columns,
        fix=fix,
    )


def _exact_relations(inputs: Inputs, target: Floats, rows: Rows) -> Iterator[tuple[list[str], str]]:
    """Yield each set of columns that determines the target, with the relation in words."""
    y = target[rows]
    numbers = {n: c[rows] for n, c in inputs.items() if not isinstance(c, Levels)}
    gaps = {name: np.isnan(x).mean() for name, x in numbers.items()}
    numbers = {
        name: x for name, x in numbers.items() if (1 - gaps[name]) * len(y) >= 2 * _SPARE_ROWS
    }
    alike = [name for name, x in numbers.items() if _moves_with(x, y)]
    for name in alike:
        if np.nanmean((numbers[name] - y) ** 2) < 1e-3 * y[~np.isnan(numbers[name])].var():
            yield [name], "is all but equal to"
    # Gaps in one column would hide a sum of the others, so those with many are also left aside.
    full = [[name for name in numbers if gaps[name] <= most] for most in (0.02, 0.5)]
    for names in dict.fromkeys(map(tuple, [*([name] for name in alike), *full])):
        columns = {name: numbers[name] for name in names}
        if len(names) == 1:
            columns = {name: _without_fill(x) for name, x in columns.items()}
        for scaled, outcome, how in _scales(columns, y):
            if leaking := _exact_fit(scaled, outcome):
                yield leaking, how
    for name, column in inputs.items():
        if isinstance(column, Levels) and _is_constant_within_levels(column.codes[rows], y):
            yield [name], "has one value for each level of"


def _scales(
    columns: dict[str, Floats], y: Floats
) -> Iterator[tuple[dict[str, _Column], _Column, str]]:
    """Yield the columns and the target on each scale to try, plain or log, with the wording."""
    plain = {name: _Column(x) for name, x in columns.items()}
    yield plain, _Column(y), "is a linear function of"
    if y.min() > 0:
        yield plain, _Column(y, True), "is a function of"
        logs = {name: _Column(x, True) for name, x in columns.items() if np.nanmin(x) > 0}
        yield logs, _Column(y, True), "is a product or ratio of"
    elif np.count_nonzero(is_positive := y > 0) > len(y) / 2:
        # A product or ratio is 0 in a few rows, and still shows in the others.
        some = {name: x[is_positive] for name, x in columns.items()}
        logs = {name: _Column(x, True) for name, x in some.items() if not (x <= 0).any()}
        yield logs, _Column(y[is_positive], True), "is a product or ratio of"
    if y.min() > -1:
        yield plain, _Column(y, True, 1), "is a function of"


def _moves_with(x: Floats, y: Floats) -> bool:
    """Whether the two are nearly always on the same side of their medians, or on opposite ones."""
    known = ~np.isnan(x)
    middle = np.count_nonzero(known) // 2
    one, other = (np.sign(v - np.partition(v, middle)[middle]) for v in (x[known], y[known]))
    return bool(abs(one @ other) >= 0.75 * np.count_nonzero(one * other))


def _without_fill(x: Floats) -> Floats:
    """Mask the commonest value of a column with many values, in case it was filled in for gaps."""
    values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
    return np.where(x == values[counts.argmax()], np.nan, x) if len(values) > 2 * _SPARE_ROWS else x


def _exact_fit(columns: dict[str, _Column], outcome: _Column) -> list[str]:
    """The columns of a linear fit that is exact but for rounding and a few typos, or else none."""
    if not columns:
        return []
    X, y = np.column_stack([column.values for column in columns.values()]), outcome.values
    rows = np.flatnonzero(~np.isnan(X).any(axis=1))
    if len(rows) < 2 * _SPARE_ROWS:
        return []
    for _ in range(3):
        if (fit := _Fit.of(X[rows], y[rows])) is None:
            return []
        used, allowed = np.flatnonzero(fit.slopes), _EXACT
        if _EXACT < fit.unexplained < _ROUNDED:
            own = list(columns.values())
            rounding = [own[at].rounding_variance(rows) / X[rows, at].var() for at in used]
            allowed += 2 * (fit.slopes[used] ** 2 @ rounding)
            allowed += 2 * outcome.rounding_variance(rows) / y[rows].var()
        # A target that is nearly always one value leaves too few other rows to tell.
        if (
            fit.unexplained <= allowed
            and _differs_from_median(y[rows]).sum() >= len(used) + _SPARE_ROWS
        ):
            return [list(columns)[at] for at in used]
        rows = np.delete(rows, np.argsort(fit.left_out_errors)[-max(int(_TYPOS * len(rows)), 1) :])
    return []


class _Fit(NamedTuple):
    """Least squares on standardised columns."""

    slopes: Floats
    """The standardised slopes, with 0 for any that is small or not clearly significant."""
    unexplained: float
    """The residual variance, as a share of the target's variance."""
    left_out_errors: Floats
    """Absolute leave-one-out residuals, in which an outlier of high leverage cannot hide."""

    @classmethod
    def of(cls, X: Floats, y: Floats) -> _Fit | None:
        if np.ptp(y) == 0:
            return None
        # Less its first row, a constant column is exactly 0.
        X = X - X[0]
        X -= X.mean(axis=0)
        spreads = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
        spreads[spreads == 0] = np.inf
        y, count, slopes = (y - y.mean()) / y.std(), len(y), np.zeros(X.shape[1])
        # With as many columns as rows any target fits exactly, so only the likeliest are tried.
        room = min(_MOST_COLUMNS, count // 2, count - _SPARE_ROWS)
        tried = np.sort(np.argsort(-np.abs(X.T @ y) / spreads, kind="stable")[:room])
        X = X[:, tried] / spreads[tried]
        # The small ridge shares a slope between equal columns.
        gram = X.T @ X + 1e-10 * count * np.eye(len(tried))
        solved, projector = np.linalg.solve(gram, X.T @ y), X @ np.linalg.inv(gram)
        errors, leverages = y - X @ solved, np.einsum("ij,ij->i", projector, X) + 1 / count
        unexplained = float(errors @ errors) / (count - len(tried))
        std_errors = np.sqrt(unexplained * np.einsum("ij,ij->j", projector, projector))
        slopes[tried] = np.where(np.abs(solved) > np.maximum(5 * std_errors, 1e-3), solved, 0)
        return cls(slopes, unexplained, np.abs(errors) / np.maximum(1 - leverages, 1e-9))


def _rounding_steps(values: Floats) -> Floats:
    """For each value, the step that it was rounded to: in decimals, or in significant digits."""
    distinct = np.unique(values)
    if len(distinct) < _FEWEST_ROUNDED_VALUES:  # These are counts or codes, and exact.
        return np.zeros(len(values))
    powers = 10.0 ** np.floor(np.log10(np.where(values == 0, 1, np.abs(values))))
    relative = _common_step(np.unique(values / powers)) * powers
    return np.maximum(_common_step(distinct), np.where(values == 0, 0, relative))


def _common_step(values: Floats) -> float:
    """The largest step of a few decimals of which all the values are multiples, or else 0."""
    top = int(np.ceil(np.log10(np.abs(values).max())))
    for unit in 10.0 ** np.arange(top - 1, top - 8, -1):
        whole = np.round(values / unit)
        if np.abs(values / unit - whole).max() < 1e-5:
            return float(unit * np.gcd.reduce(whole.astype(np.int64)))
    return 0.0


def _differs_from_median(y: Floats) -> Flags:
    return np.asarray(y != np.median(y))


def _is_constant_within_levels(codes: Integers, y: Floats) -> bool:
    """Whether `y` is constant within each level, but for typos, and the levels repeat."""
    order = np.lexsort([y, codes])
    _, starts, sizes = np.unique(codes[order], return_index=True, return_counts=True)
    wrong = np.count_nonzero(np.repeat(y[order][starts + sizes // 2], sizes) != y[order])
    return bool(wrong <= _TYPOS * _differs_from_median(y).sum() and 2 * len(sizes) <= len(y))
