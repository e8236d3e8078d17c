"""Ensembles of trees as plain arrays, which any release can read without scikit-learn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from foldwise.core.arrays import Floats, Integers
from foldwise.core.errors import InputError
from foldwise.core.lazy import np
from foldwise.core.registry import fields_of
from foldwise.core.results import State
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql, total
from foldwise.tabular.design.matrices import Matrix, row_blocks
from foldwise.tabular.estimators.probabilities import for_all_classes
from foldwise.tabular.estimators.tampering import check_links
from foldwise.tabular.models.base import FittedModel
from foldwise.tabular.sql.terms import SqlRows
from foldwise.tabular.sql.trees import Split, TreeWriter, check_size

Tree = tuple[Integers, Integers, Integers, Floats]
"""Four arrays over the nodes: the split term (-1 at a leaf), the left child, the right child,
and the threshold or leaf value."""


@dataclass(frozen=True)
class Trees(FittedModel):
    """Predicts (`base` + the sum of the leaf values that a row reaches) / `divisor`."""

    name = "trees"

    base: float
    divisor: int
    single_precision: bool
    """Whether the trees were grown on terms rounded to float32."""
    roots: Integers
    terms: Integers
    children: Integers
    """The left and right child of each node, with shape (nodes, 2)."""
    numbers: Floats
    """The threshold of each split, or the value of each leaf."""

    def __post_init__(self) -> None:
        # The kernel does not check its indices, and a stored file may be damaged.
        count, splits = len(self.terms), np.flatnonzero(self.terms >= 0)
        if (self.children.shape, self.numbers.shape) != ((count, 2), (count,)):
            raise ValueError("the trees' arrays differ in length")
        check_links(splits, self.children[splits], count)
        if self.roots.min() < 0 or self.roots.max() >= count:
            raise ValueError("a tree has no root")

    @classmethod
    def of(cls, trees: Sequence[Tree], base: float, divisor: int, single_precision: bool) -> Trees:
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum(sizes) - sizes
        terms, left, right, numbers = map(np.concatenate, zip(*trees, strict=True))
        children = (np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]).astype("i4")
        return cls(base, divisor, single_precision, roots, terms.astype("i4"), children, numbers)

    def predict(self, X: Matrix) -> Floats:
        return self.of_leaves(X, self.numbers[:, None])[:, 0]

    def of_leaves(self, X: Matrix, values: Floats) -> Floats:
        """Predict with `values`, which has a row per node, in place of the leaf values."""
        from foldwise.tabular.kernels.leaves import add_leaves

        if self.terms.max() >= X.shape[1]:
            raise InputError("The saved trees do not fit their terms. Run the experiment again.")
        sums = np.full((X.shape[0], values.shape[1]), self.base)
        nodes = self.roots, self.terms, self.children, self.numbers, values
        for rows, block in row_blocks(X):
            block = block.astype(np.float32) if self.single_precision else block
            cells = block if isinstance(block, np.ndarray) else block.toarray()
            cells = np.ascontiguousarray(cells, np.float64)
            add_leaves(cells, *nodes, sums[rows], np.empty((3, len(cells)), np.uint32))
        return np.asarray(sums / self.divisor)

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        return self.sql_of_leaves(rows, self.numbers[:, None])

    def sql_of_leaves(self, rows: SqlRows, values: Floats) -> list[Sql]:
        """`of_leaves` in SQL."""
        leaves = np.count_nonzero(self.terms < 0) * values.shape[1]
        check_size(leaves, "model.min_samples_leaf")
        writer, dialect = TreeWriter(rows), rows.query.dialect
        terms, children = self.terms.tolist(), self.children.tolist()
        thresholds = self._double_thresholds().tolist()

        def split(node: int) -> Split | None:
            if terms[node] < 0:
                return None
            return Split(writer.at_most(terms[node], thresholds[node]), *children[node])

        sums = []
        for own in values.T.tolist():
            leaf = [dialect.number(value, dialect.double) for value in own].__getitem__
            trees = [writer.tree(root, split, leaf) for root in self.roots.tolist()]
            sums.append(self.base + total(rows.query, trees, "trees"))
        return [own.named("trees") / self.divisor for own in sums]

    def _double_thresholds(self) -> Floats:
        """For each split, the largest double that goes left."""
        if not self.single_precision:
            return self.numbers
        low = self.numbers.astype(np.float32)
        low = np.where(low > self.numbers, np.nextafter(low, np.float32(-np.inf)), low)
        middle = (low.astype(np.float64) + np.nextafter(low, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) == low, middle, np.nextafter(middle, -np.inf))


@dataclass(frozen=True)
class ClassTrees(FittedModel):
    """Trees whose leaves hold the shares of the classes."""

    name = "class_trees"

    trees: Trees
    shares: Floats
    """The class shares in each leaf, with shape (classes, leaves)."""

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedModel:
        return cls(Trees(**fields_of(fields["trees"])), fields["shares"])

    def predict(self, X: Matrix) -> Floats:
        shares = self.trees.of_leaves(X, self._by_node)
        count = len(self.shares)
        return for_all_classes(shares, np.arange(count), count, 0.5 / self.trees.divisor)

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        floor, by_node = 0.5 / self.trees.divisor, self._by_node
        if len(self.shares) > 2:
            shares = [own.named("share") for own in self.trees.sql_of_leaves(rows, by_node)]
        else:  # One walk down the trees gives both.
            second = self.trees.sql_of_leaves(rows, by_node[:, 1:])[0].named("share")
            shares = [(1.0 - second).named("share"), second]
        return maths.shares([(own > 0).where(own, floor) for own in shares])

    def state(self) -> State:
        return {"kind": self.name, "trees": self.trees.state(), "shares": self.shares}

    @cached_property
    def _by_node(self) -> Floats:
        values = np.zeros((len(self.trees.terms), len(self.shares)))
        values[self.trees.terms < 0] = self.shares.T
        return values
