"""The k-nearest-neighbour kernel. It works one item at a time, with no item-by-item matrix.

The names are those of item-based filtering. For user-based filtering the two sides are swapped.
Nothing here may use fastmath, since the order of two similarities must not depend on the machine.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.compiling import kernel, subroutine
from foldwise.ratings.inputs.matrix import SparseRows

_COUNT, _XY, _XX, _YY = range(4)
_ROUNDING = 1e-12
"""A variance or a similarity below this relative size is rounding error, and counts as 0."""


class SimilarityInputs(NamedTuple):
    """The centred ratings, and the settings of the similarity measure."""

    by_user: SparseRows
    by_item: SparseRows
    recentre: bool
    """Whether to centre each pair of items on the means of their co-raters."""
    min_support: float
    shrinkage: float
    magnitude: float
    """The largest absolute rating, which sets the scale of rounding errors."""


class _Scratch(NamedTuple):
    """Working arrays. They are allocated outside the kernel, which then compiles faster."""

    products: Floats
    totals: Floats
    found: Floats
    all_items: Integers
    some_items: Integers
    marks: Flags
    xs: Floats
    weights: Floats
    values: Floats
    ends: Integers
    order: Integers
    kept_items: Integers
    kept_values: Floats

    @classmethod
    def of(cls, inputs: SimilarityInputs) -> _Scratch:
        size = len(inputs.by_item.starts) - 1
        return cls(
            products=np.zeros((size, 4)),
            totals=np.zeros((size, 2)),
            found=np.zeros(size),
            all_items=np.arange(size, dtype=np.int32),
            some_items=np.zeros(size + 1, np.int32),
            marks=np.zeros(size, bool),
            xs=np.full(len(inputs.by_user.starts), np.nan),
            weights=np.zeros(size + 1),
            values=np.zeros(size + 1),
            ends=np.zeros(size + 2, np.uint32),
            order=np.zeros(size + 1, np.uint32),
            kept_items=np.zeros(size, np.int32),
            kept_values=np.zeros(size),
        )


@intrinsic
def _add_to_row(typing: Any, table: Any, row: Any, values: Any) -> Any:
    """`table[row] += values` as one vector instruction, which numba does not find by itself.

    On two million generated ratings, a plain loop makes `user_knn` take about 30% more CPU time,
    and `item_knn` about 20% more.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), len(values))
        addend = vector(ir.Undefined)
        for lane in range(len(values)):
            value = builder.extract_value(arguments[2], lane)
            addend = builder.insert_element(addend, value, ir.IntType(32)(lane))
        data = context.make_array(table)(context, builder, arguments[0]).data
        position = context.cast(builder, arguments[1], row, types.intp)
        start = builder.gep(data, [builder.mul(position, position.type(len(values)))])
        place = builder.bitcast(start, vector.as_pointer())
        builder.store(builder.fadd(builder.load(place, align=8), addend), place, align=8)

    return types.void(table, row, values), generate


@subroutine
def _terms(x: float, y: float) -> tuple[float, float, float, float]:
    """One co-rater's contribution to the sums n, Σxy, Σx² and Σy²."""
    return 1.0, x * y, x * x, y * y


@subroutine
def _accumulate(inputs: SimilarityInputs, item: int, products: Floats, totals: Floats) -> None:
    """Sum over the co-raters of `item` (x) and each other item (y)."""
    by_user, by_item = inputs.by_user, inputs.by_item
    for rater in range(by_item.starts[item], by_item.starts[item + 1]):
        user, x = by_item.indices[rater], by_item.values[rater]
        first, last = by_user.starts[user], by_user.starts[user + 1]
        others, ys = by_user.indices[first:last], by_user.values[first:last]
        # Most of a run is spent here. Unrolling by four lets the memory accesses overlap.
        fours = len(ys) // 4
        for four in range(fours):
            at = 4 * four
            a, b, c, d = others[at], others[at + 1], others[at + 2], others[at + 3]
            _add_to_row(products, a, _terms(x, ys[at]))
            _add_to_row(products, b, _terms(x, ys[at + 1]))
            _add_to_row(products, c, _terms(x, ys[at + 2]))
            _add_to_row(products, d, _terms(x, ys[at + 3]))
        for at in range(4 * fours, len(ys)):
            _add_to_row(products, others[at], _terms(x, ys[at]))
        if inputs.recentre:
            for at in range(len(ys)):
                _add_to_row(totals, others[at], (x, ys[at]))


@subroutine
def _ratings_visited(inputs: SimilarityInputs, item: int) -> int:
    """The number of ratings that `_accumulate` visits for this item."""
    by_user, by_item, steps = inputs.by_user, inputs.by_item, 0
    for user in by_item.indices[by_item.starts[item] : by_item.starts[item + 1]]:
        steps += by_user.starts[user + 1] - by_user.starts[user]
    return steps


@subroutine
def _is_cheaper_by_pairs(inputs: SimilarityInputs, users: Integers, limit: int) -> bool:
    """Whether `_accumulate_by_pairs` would visit fewer ratings than `limit`."""
    by_user, by_item, steps = inputs.by_user, inputs.by_item, 0
    for user in users:
        for other in by_user.indices[by_user.starts[user] : by_user.starts[user + 1]]:
            steps += by_item.starts[other + 1] - by_item.starts[other]
            if steps >= limit:
                return False
    return True


@subroutine
def _accumulate_by_pairs(
    inputs: SimilarityInputs,
    item: int,
    others: Integers,
    xs: Floats,
    products: Floats,
    totals: Floats,
) -> None:
    """Compute the sums of `_accumulate` for `others` only, to avoid a very active rater's row.

    `xs` is scratch space with a NaN for each user.
    """
    by_item = inputs.by_item
    own = range(by_item.starts[item], by_item.starts[item + 1])
    for at in own:
        xs[by_item.indices[at]] = by_item.values[at]
    for other in others:
        for at in range(by_item.starts[other], by_item.starts[other + 1]):
            x, y = xs[by_item.indices[at]], by_item.values[at]
            if not np.isnan(x):
                _add_to_row(products, other, _terms(x, y))
                if inputs.recentre:
                    _add_to_row(totals, other, (x, y))
    for at in own:
        xs[by_item.indices[at]] = np.nan


@subroutine
def _items_of(by_user: SparseRows, users: Integers, marks: Flags, items: Integers) -> int:
    """Write the distinct items that these users rated to `items`, and return their number.

    `marks` is scratch space, which is all False before and after.
    """
    count = 0
    for user in users:
        for at in range(by_user.starts[user], by_user.starts[user + 1]):
            items[count] = item = by_user.indices[at]
            count += not marks[item]
            marks[item] = True
    for at in range(count):
        marks[items[at]] = False
    return count


@subroutine
def _fill_with_zeros(values: Floats) -> None:
    """Set every entry to 0. This loop compiles to a memset, unlike `fill` in two dimensions."""
    flat = values.flat
    for at in range(values.size):
        flat[at] = 0.0


@subroutine
def _clear(items: Integers, products: Floats, totals: Floats) -> None:
    for item in items:
        for column in range(4):
            products[item, column] = 0.0
        totals[item, 0] = totals[item, 1] = 0.0


@subroutine
def _entries_among(
    rated: Integers, values: Floats, wanted: Integers, items: Integers, kept: Floats
) -> int:
    """Copy the entries of a long row whose items are `wanted` to `items` and `kept`, in order.

    Returns their number.
    """
    count = 0
    for item in np.sort(wanted):
        at = np.searchsorted(rated, item)
        if at < len(rated) and rated[at] == item:
            items[count], kept[count] = item, values[at]
            count += 1
    return count


@subroutine
def _similarities(
    inputs: SimilarityInputs, products: Floats, totals: Floats, others: Integers, found: Floats
) -> None:
    """Turn the sums of the items `others` into similarities, and store them in `found`."""
    least = _ROUNDING * inputs.magnitude * inputs.magnitude
    for position in range(len(others)):
        other = np.uint32(others[position])
        n, xy = products[other, _COUNT], products[other, _XY]
        xx, yy, noise = products[other, _XX], products[other, _YY], n * least
        if inputs.recentre:
            # In this form whole and half stars are summed exactly, so equal values stay equal.
            x, y = totals[other, 0], totals[other, 1]
            xy, xx, yy, noise = n * xy - x * y, n * xx - x * x, n * yy - y * y, n * noise
        value = xy / np.sqrt(xx * yy)
        defined = (n >= inputs.min_support) & (min(xx, yy) > noise) & (abs(value) > _ROUNDING)
        if inputs.shrinkage > 0:
            value *= (n - 1) / (n - 1 + inputs.shrinkage)
        found[other] = value if defined else 0.0


def similarities(inputs: SimilarityInputs, item: int) -> tuple[Floats, Floats]:
    """The similarity of `item` to each item, and how many users rated both."""
    _find_similarities(inputs, item, scratch := _Scratch.of(inputs))
    return scratch.found, scratch.products[:, _COUNT]


@kernel
def _find_similarities(inputs: SimilarityInputs, item: int, scratch: _Scratch) -> None:
    _accumulate(inputs, item, scratch.products, scratch.totals)
    _similarities(inputs, scratch.products, scratch.totals, scratch.all_items, scratch.found)


@subroutine
def _largest(weights: Floats, depth: int, ends: Integers, order: Integers) -> int:
    """Put the places of the `depth` largest weights in `order`, the earlier first among equals.

    A bucket sort leaves the weights nearly in order, with no branch to mispredict, and an insertion
    sort finishes the first few buckets. `ends` is scratch space. On two million generated ratings,
    `np.partition` and `np.argsort` make `item_knn` and `user_knn` take 40% to 55% more CPU time.
    """
    count, top = len(weights), 0.0
    for weight in weights:
        top = max(top, weight)
    scale = count / top
    for at in range(count + 2):
        ends[at] = 0
    for weight in weights:
        ends[np.uint32((top - weight) * scale) + np.uint32(1)] += 1
    needed = count
    for at in range(1, count + 2):
        ends[at] += ends[at - 1]
        needed = min(needed, ends[at] if ends[at] >= depth else count)
    for place in range(count):
        bucket = np.uint32((top - weights[place]) * scale)
        order[ends[bucket]] = place
        ends[bucket] += 1
    for rank in range(1, needed):
        place, slot = order[rank], min(rank, depth)
        while slot > 0 and weights[order[slot - 1]] < weights[place]:
            order[slot] = order[slot - 1]
            slot -= 1
        order[slot] = place
    return min(count, depth)


def running_means(
    inputs: SimilarityInputs,
    deviations: Floats,
    users: Integers,
    items: Integers,
    depth: int,
    starts: Integers,
    means: Floats,
) -> None:
    """For each pair, the weighted mean of `deviations` over its 1, 2, ... `depth` neighbours.

    `deviations` lies like `inputs.by_user.values`. Pairs of one item must be adjacent. Pair p
    fills `means[starts[p]:starts[p + 1]]`; if that is too short its last place gets the deepest
    mean, if too long that mean is repeated, and with no neighbours it is NaN.
    """
    _fill_means(inputs, deviations, users, items, depth, starts, means, _Scratch.of(inputs))


@kernel(error_model="numpy")
def _fill_means(
    inputs: SimilarityInputs,
    deviations: Floats,
    users: Integers,
    items: Integers,
    depth: int,
    starts: Integers,
    means: Floats,
    scratch: _Scratch,
) -> None:
    by_user, by_item, size = inputs.by_user, inputs.by_item, len(scratch.found)
    products, totals, found, all_items, some_items, marks, xs, weights, values = scratch[:9]
    ends, order, kept_items, kept_values = scratch[9:]
    last = 0
    while last < len(items):
        first, item, lookups = last, int(items[last]), 0
        while last < len(items) and items[last] == item:
            lookups += by_user.starts[users[last] + 1] - by_user.starts[users[last]]
            last += 1
        # `touched` holds every item whose sums are not 0.
        steps, touched = _ratings_visited(inputs, item), all_items
        if _is_cheaper_by_pairs(inputs, users[first:last], steps // 4):
            touched = some_items[: _items_of(by_user, users[first:last], marks, some_items)]
            _accumulate_by_pairs(inputs, item, touched, xs, products, totals)
        else:
            _accumulate(inputs, item, products, totals)
            if 8 * steps < size:
                raters = by_item.indices[by_item.starts[item] : by_item.starts[item + 1]]
                touched = some_items[: _items_of(by_user, raters, marks, some_items)]
        at_once = lookups > size and len(touched) == size
        if at_once:
            _similarities(inputs, products, totals, all_items, found)
        for pair in range(first, last):
            begin, end = by_user.starts[users[pair]], by_user.starts[users[pair] + 1]
            rated, own = by_user.indices[begin:end], deviations[begin:end]
            if len(rated) > 16 * len(touched):
                kept = _entries_among(rated, own, touched, kept_items, kept_values)
                rated, own = kept_items[:kept], kept_values[:kept]
            if not at_once:
                _similarities(inputs, products, totals, rated, found)
            found[item] = 0.0
            count = np.uint64(0)
            for at in range(len(rated)):
                weight = found[np.uint32(rated[at])]
                weights[count], values[count] = weight, own[at]
                count += np.uint64(weight > 0)
            used = _largest(weights[:count], depth, ends, order)
            slots = means[starts[pair] : starts[pair + 1]]
            total = mass = 0.0
            for rank in range(used):
                total += weights[order[rank]] * values[order[rank]]
                mass += weights[order[rank]]
                if rank < len(slots) - 1:
                    slots[rank] = total / mass
            for rank in range(min(used, len(slots) - 1), len(slots)):
                slots[rank] = total / mass
        if len(touched) < size:
            _clear(touched, products, totals)
        else:
            _fill_with_zeros(products)
            if inputs.recentre:
                _fill_with_zeros(totals)
