"""The elimination step on several problems at once, written as vector instructions.

numba vectorises only long loops, and these are short, so the code is generated here. A problem is a
training matrix A and a test matrix B with the target in row 0. Their lower triangles are stored row
by row, as a vector of A's entry in each lane and then a vector of B's. The term to add next is the
last row, so leaving it out only means reading fewer rows. A[0, 0] is not needed for a score, so its
place counts the terms that were not aliased.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from foldwise.tabular.selection.gram.elimination import ALIASED
from foldwise.tabular.selection.gram.kernels import LANES, TAIL

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FUSED = ("contract",)


@dataclass(frozen=True)
class _Vector:
    """A SIMD value in the generated code. Arithmetic on it emits LLVM instructions."""

    builder: Any
    value: Any

    def __add__(self, other: _Vector) -> _Vector:
        return _Vector(self.builder, self.builder.fadd(self.value, other.value, flags=_FUSED))

    def __sub__(self, other: _Vector) -> _Vector:
        return _Vector(self.builder, self.builder.fsub(self.value, other.value, flags=_FUSED))

    def __mul__(self, other: _Vector) -> _Vector:
        return _Vector(self.builder, self.builder.fmul(self.value, other.value, flags=_FUSED))

    def as_pivot(self) -> tuple[_Vector, _Vector]:
        """The pivot's reciprocal and its increment to the rank. Both are 0 in a lane where it is
        aliased."""
        builder = self.builder
        zero, one, least = (ir.Constant(_VECTOR, [x] * LANES) for x in (0.0, 1.0, ALIASED))
        sound = builder.fcmp_ordered(">", self.value, least)
        inverse = builder.select(sound, builder.fdiv(one, self.value), zero)
        return _Vector(builder, inverse), _Vector(builder, builder.select(sound, one, zero))


Pair: TypeAlias = tuple[_Vector, _Vector]


class _Memory:
    """Loads and stores the (A, B) vector pairs of one packed problem, which starts at `offset`."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> None:
        data = context.make_array(kind)(context, builder, array).data
        self.builder = builder
        self._start = builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())

    def load(self, *position: Any) -> _Vector:
        return _Vector(self.builder, self.builder.load(self._address(position), align=8))

    def store(self, vector: _Vector, *position: Any) -> None:
        self.builder.store(vector.value, self._address(position), align=8)

    def __getitem__(self, entry: tuple[Any, Any]) -> Pair:
        place = self._place(*entry)
        return self.load(*place), self.load(*place, 1)

    def __setitem__(self, entry: tuple[Any, Any], pair: Pair) -> None:
        place = self._place(*entry)
        self.store(pair[0], *place)
        self.store(pair[1], *place, 1)

    def _place(self, row: Any, column: Any) -> tuple[Any, ...]:
        return self.builder.mul(_integer(row), _integer(row)), row, column, column

    def _address(self, steps: tuple[Any, ...]) -> Any:
        address = self._start
        for step in steps:
            address = self.builder.gep(address, [_integer(step)])
        return address


def _integer(value: Any) -> Any:
    return cgutils.intp_t(value) if isinstance(value, int) else value


def _factors(entry: Pair, inverse: _Vector, b_pivot: _Vector) -> Pair:
    """c = A[p,k] / A[p,p] and d = (B[p,k] - c B[p,p]) / A[p,p], for row k and pivot p."""
    c = entry[0] * inverse
    return c, (entry[1] - c * b_pivot) * inverse


def _reduced(entry: Pair, factors: Pair, pivot_row: Pair) -> Pair:
    """A[k,l] - c A[p,l] and B[k,l] - c B[p,l] - d A[p,l]."""
    (a, b), (c, d) = pivot_row, factors
    return entry[0] - c * a, entry[1] - c * b - d * a


def _rank_and_error(
    corner: Pair, pivot_row: Pair, pivot: Pair, inverse: _Vector, one: _Vector
) -> Pair:
    """Update the rank and the error for adding the pivot's term to the fit."""
    c = pivot_row[0] * inverse
    return corner[0] + one, corner[1] - c * (pivot_row[1] - c * pivot[1] + pivot_row[1])


@intrinsic
def add_term(typing: Any, work: Any, source: Any, target: Any, pivot: Any, first: Any) -> Any:
    """Residualise row 0 and rows `first` to `pivot - 1` on row `pivot`. It may work in place."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, source, target, p, first = arguments
        old, new = (_Memory(context, builder, work, array, i) for i in (source, target))
        pivot, step = old[p, p], _integer(1)
        inverse, one = pivot[0].as_pivot()
        against_target = old[p, 0]
        new[0, 0] = _rank_and_error(old[0, 0], against_target, pivot, inverse, one)
        with cgutils.for_range_slice(builder, first, p, step) as (k, _):
            factors = _factors(old[p, k], inverse, pivot[1])
            new[k, 0] = _reduced(old[k, 0], factors, against_target)
            with cgutils.for_range_slice(builder, first, builder.add(k, step), step) as (j, _):
                new[k, j] = _reduced(old[k, j], factors, old[p, j])

    return types.none(work, *[types.intp] * 4), generate


def _tail_results(rows: list[list[Pair]]) -> list[Pair]:
    """The rank and error of each subset of the rows after the first. Bit i is row i + 1."""
    *rest, last = rows
    if not rest:
        return last
    pivot = last[-1]
    inverse, one = pivot[0].as_pivot()
    added = [[_rank_and_error(rest[0][0], last[0], pivot, inverse, one)]]
    for k, row in enumerate(rest[1:], start=1):
        factors = _factors(last[k], inverse, pivot[1])
        added.append([_reduced(entry, factors, last[j]) for j, entry in enumerate(row)])
    return _tail_results(rest) + _tail_results(added)


def _accumulator(terms: int, part: int) -> Any:
    """Generate unrolled code that scores every subset of the last `terms` terms.

    The code adds each subset's rank (`part` 0) or error (`part` 1) to `out`.
    """

    @intrinsic
    def accumulate(typing: Any, work: Any, source: Any, out: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            problem = _Memory(context, builder, work, arguments[0], arguments[1])
            sums = _Memory(context, builder, out, arguments[2], _integer(0))
            rows = [[problem[k, j] for j in range(k + 1)] for k in range(terms + 1)]
            for subset, corner in enumerate(_tail_results(rows)):
                sums.store(sums.load(subset) + corner[part], subset)

        return types.none(work, types.intp, out), generate

    return accumulate


add_rank, add_error = _accumulator(0, 0), _accumulator(0, 1)
add_tail_ranks, add_tail_errors = _accumulator(TAIL, 0), _accumulator(TAIL, 1)
