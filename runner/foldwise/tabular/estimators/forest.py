"""Growing a random forest. Splits are found on ranks, so the terms' units do not matter."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from foldwise.core.arrays import Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np, sparse
from foldwise.core.parallel import in_threads
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.estimators.trees import ClassTrees, Tree, Trees
from foldwise.tabular.estimators.units import TargetUnits
from foldwise.tabular.models.base import FittedModel

if TYPE_CHECKING:
    from foldwise.tabular.kernels.deep_trees import Growth, RankedRows

_PAST_HALFWAY = 0.501
"""Where a threshold lies between two training values. It is just past the midpoint, because
rounded data often has test values exactly there, and they should always go left."""


def grow_forest(design: Design, count: int, growth: Growth, context: Context) -> FittedModel:
    """Grow `count` trees, each on its own bootstrap sample of the rows."""
    from foldwise.tabular.kernels.deep_trees import grow_tree

    size, y = len(design.y), design.y
    classes = len(design.target.class_values)
    data, on_terms = _ranked(design, y if classes else np.zeros(size), classes or 1)
    units = TargetUnits(0, float(np.median(y[y > 0]))) if growth.is_poisson else TargetUnits.of(y)
    amounts = np.ones(size) if classes else units.remove(y)
    # A row is drawn as often as its weight says. Weighting the drawn rows instead would still give
    # the lightest a leaf of their own.
    chances = None if design.weights is None else design.weights / design.weights.sum()

    def grown(number: int) -> tuple[Tree, Floats]:
        random = np.random.RandomState([context.seed, number])
        weights = np.bincount(random.choice(size, size, p=chances), minlength=size).astype(float)
        tree = grow_tree(data, weights * amounts, weights, growth, random.randint(2**31))
        terms, numbers = on_terms(tree.terms, tree.cuts)
        sums = tree.sums[terms < 0]
        means = sums[:, :-1] / sums[:, -1:]
        if not classes:
            numbers[terms < 0] = units.restore(means[:, 0])
        return (terms, tree.lefts.astype("i4"), tree.lefts.astype("i4") + 1, numbers), means

    trees, means = zip(*in_threads(grown, range(count), context.jobs), strict=True)
    forest = Trees.of(trees, 0.0, count, single_precision=False)
    return ClassTrees(forest, np.concatenate(means).T) if classes else forest


def _ranked(
    design: Design, outputs: Floats, output_count: int
) -> tuple[RankedRows, Callable[[Integers, Integers], tuple[Integers, Floats]]]:
    """Rank the terms for the kernel. Also returns a function from its splits to terms and
    thresholds."""
    from foldwise.tabular.kernels.deep_trees import RankedRows

    is_flag = np.array([term.indicator for term in design.terms])
    numeric, flagged = np.flatnonzero(~is_flag), np.flatnonzero(is_flag)
    ranks, thresholds = np.empty((len(numeric), len(outputs)), np.int32), []
    for own, position in zip(ranks, numeric, strict=True):
        values, own[:] = np.unique(dense(design.X[:, [position]])[:, 0], return_inverse=True)
        between = values[:-1] + _PAST_HALFWAY * np.diff(values)
        thresholds.append(np.where(between < values[1:], between, values[:-1]))
    flags = sparse.csr_array(design.X[:, flagged] > 0.5)
    data = RankedRows(
        ranks,
        flags.indptr.astype(np.int64),
        flags.indices.astype(np.uint32) + len(numeric),
        len(is_flag),
        outputs.astype(np.uint32),
        output_count,
    )
    # The last of each is for a leaf, whose term is -1.
    positions = np.array([*numeric, *flagged, -1], np.int32)
    thresholds += [np.array([0.5])] * len(flagged) + [np.zeros(1)]
    starts, joined = np.cumsum([0, *map(len, thresholds[:-1])]), np.concatenate(thresholds)
    return data, lambda terms, cuts: (positions[terms], joined[starts[terms] + cuts])
