"""Every subset, cut into pieces that can be scored anywhere and merged in order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations, product
from typing import NamedTuple

from runner.core.arrays import Arrays, Floats, Integers
from runner.core.context import Context
from runner.core.lazy import np
from runner.tabular.selection.criteria import Formula
from runner.tabular.selection.grams import Grams, Subset, eliminated
from runner.tabular.selection.kernels import LANE_FEATURES, LANES, TAIL
from runner.tabular.selection.refits import Refits, fit_seconds
from runner.tabular.selection.scope import Scope, subset_count
from runner.tabular.selection.tally import BINS, Scale, merged, tallied, trimmed

_SHARD_SECONDS = 0.25
_KERNEL_TERMS = 600
"""Past this many terms, the kernel's matrices would take hundreds of megabytes."""
_KERNEL_WIDTH = 64
"""A feature with more terms is added by matrix products before the kernel starts."""


class Shard(NamedTuple):
    """`prefix` with each subset of the features from `position` on."""

    prefix: Subset
    position: int


@dataclass(frozen=True)
class Layout:
    """The order in which the free features are decided, and what each part of the tree costs."""

    scope: Scope
    order: Subset
    folds: int
    settled: int = 0
    """How many features a shard's prefix must decide: wide ones, and those whose order matters."""
    each: float | None = None
    """The seconds per subset, if they are scored one by one and not by the kernel."""

    @classmethod
    def of(cls, scope: Scope, folds: int, scorer: Grams | Refits | None = None) -> Layout:
        """Without a scorer this is a forecast."""
        if isinstance(scorer, Refits):
            train = scorer.pairs[0][0]
            each = folds * fit_seconds(scorer.model, len(train.y), len(train.terms) // 2)
            return cls(scope, scope.free, folds, each=each)
        if sum(width for width in scope.widths if width <= _KERNEL_WIDTH) > _KERNEL_TERMS:
            return cls(scope, scope.free, folds, each=4e-5 * folds)
        bound = set() if scorer is None else set(np.flatnonzero(scorer.entangled()).tolist())
        # Half of all subsets end in the last feature, so the narrow ones go last.
        loose = sorted(set(scope.free) - bound, key=lambda f: (-scope.widths[f], f))
        first, last = sorted(bound - set(scope.always)), max(bound & set(scope.always), default=0)
        order = (*first, *loose)
        wide = [at for at, f in enumerate(order, start=1) if scope.widths[f] > _KERNEL_WIDTH]
        return cls(scope, order, folds, max([sum(feature < last for feature in first), *wide]))

    def unrolled(self, position: int, room: int) -> bool:
        """Whether the lanes can hold choices of features. If not, they hold the folds."""
        narrow = all(self.scope.widths[feature] <= 1 for feature in self.order[-TAIL:])
        return narrow and room >= len(self.order) - position >= LANE_FEATURES + TAIL

    def seconds(self, position: int, room: int) -> float:
        """On one core. The rates were measured on a 2.4 GHz processor with AVX2."""
        left = len(self.order) - position
        count = float(min(subset_count(left, room), 10**100))
        if self.each is not None:
            return count * self.each
        if self.unrolled(position, room):
            # A criterion has one fold, and a logarithm to take.
            return count * 1e-9 * (20 if self.folds == 1 else 3 + 4 * self.folds)
        last = self.order[self.settled :][-max(left // (room + 1), 3) :]
        width = sum(max(self.scope.widths[feature], 1) for feature in last) / max(len(last), 1)
        entries = float(min(subset_count(left, room + 1), 10**100)) * width**3
        return 70e-9 * count + 14e-9 * entries * -(-self.folds // LANES)

    def total_seconds(self) -> float:
        prefixes = min(subset_count(self.settled, self.scope.room), 10**100)
        terms = sum(self.scope.widths)
        each = 2e-3 + 1e-7 * len(self.order) ** 2 + 5e-11 * self.folds * terms**3
        return self.seconds(0, self.scope.room) + prefixes * each

    def shards(self) -> Iterator[Shard]:
        pending = [Shard((), 0)]
        while pending:
            prefix, position = pending.pop()
            room = self.scope.room - len(prefix)
            if not room or position == len(self.order):
                yield Shard(prefix, len(self.order))
            elif position >= self.settled and self.seconds(position, room) <= _SHARD_SECONDS:
                yield Shard(prefix, position)
            else:
                pending.append(Shard((*prefix, self.order[position]), position + 1))
                pending.append(Shard(prefix, position + 1))


@dataclass(frozen=True)
class Census:
    """All that a worker needs to score shards."""

    layout: Layout
    scorer: Grams | Refits
    formula: Formula
    scale: Scale
    keep: int
    """How many of the best subsets to keep."""

    def run(self, context: Context) -> Arrays:
        tallies = context.map("subsets", Census.score, self, list(self.layout.shards()))
        return reduce(partial(merged, keep=self.keep), tallies)

    def score(self, shard: Shard) -> Arrays:
        scope = self.layout.scope
        base, rest = sorted(scope.always + shard.prefix), self.layout.order[shard.position :]
        room = min(scope.cap - len(base), len(rest))
        if isinstance(self.scorer, Grams) and self.layout.each is None:
            unrolled = self.layout.unrolled(shard.position, room)
            return trimmed(self._walked(self.scorer, base, rest, room, unrolled), self.keep)
        extras = (extra for size in range(room + 1) for extra in combinations(rest, size))
        subsets = [tuple(sorted([*base, *extra])) for extra in extras]
        members = np.zeros((len(subsets), len(scope.widths)), bool)
        for flags, subset in zip(members, subsets, strict=True):
            flags[list(subset)] = True
        scores = self.formula.scores(*self.scorer.errors(subsets))
        return trimmed(tallied(members, scores, scope.cap + 1, self.scale), self.keep)

    def _walked(
        self, grams: Grams, base: list[int], rest: Subset, room: int, unrolled: bool
    ) -> Arrays:
        from runner.tabular.selection.kernels.walk import Leaders, walk

        sizes, count = self.layout.scope.cap + 1, len(grams.terms)
        lanes, tail = (rest[:LANE_FEATURES], rest[-TAIL:]) if unrolled else ((), ())
        walked = np.array(rest[len(lanes) : len(rest) - len(tail)], np.intp)
        cells = np.zeros((1 << len(lanes + tail), count), bool)
        cells[:, base] = True
        cells[:, [*tail, *reversed(lanes)]] = list(product([0, 1], repeat=len(lanes + tail)))
        widths = [1 + len(tail), *(len(grams.terms[feature]) for feature in reversed(walked))]
        depths, cell_sizes = min(room, len(walked)) + 1, cells.sum(axis=1)
        places = sizes + min(self.keep, subset_count(len(rest), room))
        leaders = Leaders(
            np.full(places, np.inf), np.zeros((places, depths - 1), np.intp), np.zeros(places, int)
        )
        histogram = np.zeros((sizes, BINS), np.int64)
        sums, greatest, holding, ahead = walk(
            _roots(grams, base, rest, len(lanes)),
            np.cumsum(widths)[::-1].copy(),
            depths,
            cell_sizes,
            self.formula,
            self.scale,
            leaders,
            histogram.ravel(),
        )
        size, worst = (np.arange(depths)[:, None] + cell_sizes).ravel(), np.full(sizes, -np.inf)
        np.maximum.at(worst, size, greatest.ravel())
        inside = sums.sum(axis=0) @ cells
        inside[walked] = holding
        members = cells[leaders.cells]
        place, step = np.nonzero((leaders.paths >= 0) & (leaders.scores < np.inf)[:, None])
        members[place, walked[leaders.paths[place, step]]] = True
        distinct = _distinct(np.packbits(members, axis=1), leaders.scores)
        return {
            "members": members[distinct],
            "scores": leaders.scores[distinct],
            "histogram": histogram,
            "total": np.bincount(size, sums.ravel(), sizes),
            "worst": worst,
            "inside": inside,
            "ahead": np.array(ahead),
        }


def _distinct(packed: Integers, scores: Floats) -> Integers:
    """The places that are filled, without the second of a subset that holds two."""
    filled = np.flatnonzero(scores < np.inf)
    return filled[list({packed[at].tobytes(): i for i, at in enumerate(filled)}.values())]


def _roots(grams: Grams, base: list[int], rest: Subset, choices: int) -> Floats:
    """The kernel's problems: one per fold and choice of the first features, in groups of lanes."""
    A, B = (matrices[:, None] for matrices in grams.block([*base, *rest]))
    A, B, ranks = eliminated(A, B, len(grams.rows(base)))
    for feature in rest[:choices]:
        width = len(grams.terms[feature])
        a, b, steps = eliminated(A, B, width)
        A = np.concatenate([A[..., width:, width:], a], axis=1)
        B = np.concatenate([B[..., width:, width:], b], axis=1)
        ranks = np.concatenate([ranks, ranks + steps], axis=1)
    A[..., -1, -1] = ranks
    rows, columns = np.tril_indices(A.shape[-1])
    packed = np.stack([A[..., ~rows, ~columns], B[..., ~rows, ~columns]], axis=-1)
    packed = packed.reshape(ranks.size, -1)
    packed = np.pad(packed, [(0, -len(packed) % LANES), (0, 0)])
    return packed.reshape(-1, LANES, packed.shape[1]).mT.copy()
