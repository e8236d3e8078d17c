"""XGBoost's trees as SQL. They split on bins, which are turned back into the terms' own values."""

from __future__ import annotations

import math

from foldwise.core.lazy import np
from foldwise.core.results import State
from foldwise.core.sql.maths import single_precision_total
from foldwise.core.sql.values import Sql
from foldwise.tabular.learners.bins import Bins
from foldwise.tabular.sql.terms import SqlRows
from foldwise.tabular.sql.trees import Split, TreeWriter


def booster_margins(model: State, bins: Bins, rows: SqlRows, outputs: int) -> list[Sql]:
    """The margin of each output. `model` is the part of a booster's JSON that lists its trees."""
    writer = TreeWriter(rows)
    trees: list[list[Sql]] = [[] for _ in range(outputs)]
    for tree, output in zip(model["trees"], model["tree_info"], strict=True):
        trees[output].append(_tree(tree, bins, writer, rows.query.dialect.single))
    return [single_precision_total(own, "trees") for own in trees]


def _tree(tree: State, bins: Bins, writer: TreeWriter, single: str | None) -> Sql:
    lefts, rights, numbers = tree["left_children"], tree["right_children"], tree["split_conditions"]
    spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
    groups = {
        node: tree["categories"][start : start + size]
        for node, (start, size) in zip(tree["categories_nodes"], spans, strict=True)
    }

    def split(node: int) -> Split | None:
        if lefts[node] < 0:
            return None
        column = tree["split_indices"][node]
        term, edges = int(bins.terms[column]), bins.edges[column]
        if node in groups and writer.is_one_hot(term):
            test = writer.outside(term, groups[node])
        elif node in groups:
            test = writer.outside_numbers(term, groups[node], int(bins.levels[column]))
        else:
            last = math.ceil(numbers[node]) - 1  # The last bin that goes left.
            edge = -math.inf if last < 0 else edges[last] if last < len(edges) else math.inf
            test = writer.at_most(term, edge)
        if (flag := int(bins.gap_terms[column])) >= 0:
            test = writer.with_gaps(test, flag, bool(tree["default_left"][node]))
        return Split(test, lefts[node], rights[node])

    def leaf(node: int) -> str:
        value = np.float32(numbers[node])
        return repr(float(value)) if single is None else f"'{value!s}'{single}"

    return writer.tree(0, split, leaf)
