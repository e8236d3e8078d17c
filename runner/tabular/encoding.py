"""From feature columns to terms: imputing, scaling, one-hot terms and products."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

from runner.core.arrays import Flags, Floats, Integers, Rows
from runner.core.errors import InputError
from runner.core.lazy import np, sparse
from runner.core.wording import counted
from runner.tabular.design import Matrix, Term
from runner.tabular.features import Features, Inputs, Levels

_LARGE_CELLS = 4_000_000


@dataclass(frozen=True)
class NumberCoder:
    fill: float
    """What stands in for a gap. NaN if none was learnt, because no row has a gap."""
    log1p: bool
    centre: float = 0.0
    spread: float = 1.0

    def apply(self, values: Floats) -> Floats:
        """In place."""
        if not math.isnan(self.fill):
            values[np.isnan(values)] = self.fill
        if self.log1p:
            np.log1p(values, out=values)
        if (self.centre, self.spread) != (0, 1):
            values -= self.centre
            values /= self.spread
        return values


@dataclass(frozen=True)
class LevelCoder:
    levels: list[str]
    """The levels seen in training. The first is the reference, and has no term."""

    def positions(self, column: Levels, rows: Rows) -> Integers:
        """Each row's position in `levels`, or -1 for a level that training did not have."""
        known = {level: position for position, level in enumerate(self.levels)}
        return np.array([known.get(label, -1) for label in column.labels])[column.codes[rows]]


@dataclass(frozen=True)
class Encoder:
    """What one training set taught about the features. It learns nothing once made."""

    coders: dict[str, NumberCoder | LevelCoder]
    degree: int
    interactions: bool

    @classmethod
    def fit(
        cls, features: Features, log1p: list[str], gaps: dict[str, int], inputs: Inputs, rows: Rows
    ) -> Encoder:
        """`gaps` counts those of each numeric input, in all its rows."""
        coders: dict[str, NumberCoder | LevelCoder] = {}
        for name, column in inputs.items():
            if isinstance(column, Levels):
                seen = np.flatnonzero(np.bincount(column.codes[rows]))
                coders[name] = LevelCoder([column.labels[code] for code in seen])
            else:
                coders[name] = _number_coder(
                    features, name, name in log1p, gaps[name], column, rows
                )
        return cls(coders, features.degree, features.interactions)

    @cached_property
    def numbers(self) -> list[str]:
        return [name for name, coder in self.coders.items() if isinstance(coder, NumberCoder)]

    @property
    def term_count(self) -> int:
        """Counted without being listed, since there may be billions."""
        count = len(self.numbers)
        numeric = (
            math.comb(count + self.degree, count) - 1 if self.interactions else count * self.degree
        )
        return numeric + sum(
            len(c.levels) - 1 for c in self.coders.values() if isinstance(c, LevelCoder)
        )

    @cached_property
    def products(self) -> dict[str, Counter[str]]:
        """Each product term by name, as its columns' exponents, by rising degree."""
        products: dict[str, Counter[str]] = {}
        for degree in range(2, self.degree + 1):
            mixed = combinations_with_replacement(self.numbers, degree)
            for factors in mixed if self.interactions else ((n,) * degree for n in self.numbers):
                powers = Counter(factors)
                name = ":".join(n if power == 1 else f"{n}^{power}" for n, power in powers.items())
                while name in self.coders or name in products:
                    name += "'"
                products[name] = powers
        return products

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        terms = []
        for name, coder in self.coders.items():
            if isinstance(coder, LevelCoder):
                terms += [Term(f"{name}={level}", name, True) for level in coder.levels[1:]]
            else:
                terms.append(Term(name, name))
        return (*terms, *(Term(name, name, product=True) for name in self.products))

    @property
    def features(self) -> tuple[str, ...]:
        return (*self.coders, *self.products)

    def inputs_of(self, positions: Integers) -> set[str]:
        """The inputs that these terms are made from."""
        features = {self.terms[position].feature for position in positions}
        return {name for feature in features for name in self.products.get(feature, [feature])}

    def with_input(self, name: str, X: Floats, other: Floats) -> dict[int, Floats]:
        """The columns of `X` that change, by position, if one input comes from `other`'s rows."""
        changes = {at: other[:, at] for at in self._positions.get(name, ())}
        for product, powers in self.products.items():
            if name in powers:
                numbers = {n: (other if n == name else X)[:, self._positions[n][0]] for n in powers}
                changes[self._positions[product][0]] = _product(numbers, powers)
        return changes

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, term in enumerate(self.terms):
            positions.setdefault(term.feature, []).append(at)
        return positions

    def unseen(self, inputs: Inputs, rows: Rows) -> dict[str, Flags]:
        """Per text column, the rows whose level is new. They are predicted as the reference."""
        return {
            name: coder.positions(column, rows) < 0
            for name, coder in self.coders.items()
            if isinstance(coder, LevelCoder) and isinstance(column := inputs[name], Levels)
        }

    @property
    def is_mostly_zero(self) -> bool:
        return len(self.terms) > 4 * len(self.features)

    def is_long(self, rows: Rows) -> bool:
        """Whether the matrix of these rows is dense, and too large to hold without need."""
        return len(rows) * len(self.terms) > _LARGE_CELLS and not self.is_mostly_zero

    def matrix(self, inputs: Inputs, rows: Rows) -> Matrix:
        shape = len(rows), len(self.terms)
        is_sparse = math.prod(shape) > _LARGE_CELLS and self.is_mostly_zero
        matrix = _SparseBuilder(shape, len(self.features)) if is_sparse else _DenseBuilder(shape)
        numbers = {}
        for name, coder in self.coders.items():
            column: Any = inputs[name]
            if isinstance(coder, LevelCoder):
                positions = coder.positions(column, rows)
                hit = np.flatnonzero(positions > 0)
                matrix.add_indicators(len(coder.levels) - 1, hit, positions[hit] - 1)
            else:
                # With `clip`, NumPy gathers straight into the matrix instead of through a buffer.
                numbers[name] = coder.apply(column.take(rows, out=matrix.add_column(), mode="clip"))
        for name, powers in self.products.items():
            values = _product(numbers, powers)
            if np.abs(values).max(initial=0) > 1e150:
                raise InputError(
                    f"The term {name} is too large to compute with. Lower features.degree, or set "
                    "features.scale=standard."
                )
            matrix.add_column()[:] = values
        return matrix.finish()


def _product(numbers: dict[str, Floats], powers: Counter[str]) -> Any:
    with np.errstate(over="ignore", invalid="ignore"):
        return math.prod(numbers[factor] ** power for factor, power in powers.items())


class _DenseBuilder:
    """Takes the terms in order."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._matrix, self._done = np.empty(shape, order="F"), 0

    def add_indicators(self, count: int, rows: Integers, terms: Integers) -> None:
        """`count` terms that are 1 in these places, with at most one to a row."""
        block = self._next(count)
        block.fill(0)
        block[rows, terms] = 1

    def add_column(self) -> Floats:
        """To be filled in."""
        return self._next(1)[:, 0]

    def finish(self) -> Matrix:
        return self._matrix

    def _next(self, count: int) -> Floats:
        self._done += count
        return self._matrix[:, self._done - count : self._done]


class _SparseBuilder:
    """The same, straight into compressed columns. Each feature has at most one entry to a row."""

    def __init__(self, shape: tuple[int, int], features: int) -> None:
        room = shape[0] * features
        self._shape, self._ends = shape, [0]
        self._values = np.empty(room)
        self._rows = np.empty(room, sparse.get_index_dtype(maxval=room))

    def add_indicators(self, count: int, rows: Integers, terms: Integers) -> None:
        # NumPy sorts short integers in linear time.
        order = np.argsort(terms.astype(np.min_scalar_type(count)), kind="stable")
        self._next(rows[order], np.bincount(terms, minlength=count)).fill(1)

    def add_column(self) -> Floats:
        return self._next(np.arange(self._shape[0]), self._shape[0])

    def finish(self) -> Matrix:
        used, ends = slice(self._ends[-1]), np.array(self._ends, self._rows.dtype)
        return sparse.csc_array((self._values[used], self._rows[used], ends), self._shape)

    def _next(self, rows: Integers, lengths: Integers | int) -> Floats:
        span = slice(self._ends[-1], self._ends[-1] + len(rows))
        self._ends += (span.start + np.cumsum(lengths)).tolist()
        self._rows[span] = rows
        return self._values[span]


def _number_coder(
    features: Features, name: str, log1p: bool, gaps: int, column: Floats, rows: Rows
) -> NumberCoder:
    # A median is slow on long data, so it is found only for a column that has a gap to fill.
    if gaps and features.impute == "none":
        raise InputError(
            f"'{name}' has {counted(gaps, 'gap')} and features.impute=none. Drop those rows with "
            "a cleaning rule, or set features.impute=median."
        )
    coder = NumberCoder(fill_value(features, column[rows]) if gaps else math.nan, log1p)
    if features.scale == "none":
        return coder
    values = coder.apply(column[rows])
    standard = features.scale == "standard"
    centre = values.mean() if standard else values.min()
    spread = (values.std() if standard else np.ptp(values)) if np.ptp(values) else 1
    return NumberCoder(coder.fill, log1p, float(centre), float(spread))


def fill_value(features: Features, values: Floats) -> float:
    """What stands in for a gap, given a column's training values."""
    known = values[~np.isnan(values)]
    if features.impute == "zero" or not known.size:
        return 0.0
    return float(known.mean() if features.impute == "mean" else np.median(known))
