"""Decision trees as CASE expressions."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple, TypeAlias

from foldwise.core.errors import InputError
from foldwise.core.sql.values import Sql, indented
from foldwise.tabular.sql.terms import Indicator, SqlRows

MOST_LEAVES = 250_000
"""The most leaves in one query, times their outputs. That is about 15 MB of SQL, which an engine
takes many seconds and some gigabytes to plan."""

Test: TypeAlias = tuple[str, str]
"""The conditions under which a row goes left, and right."""


class Split(NamedTuple):
    test: Test
    left: int
    right: int


def check_size(leaves: int, key: str) -> None:
    """Raise InputError if there are too many `leaves`. `key` is a setting that can grow fewer."""
    if leaves > MOST_LEAVES:
        raise InputError(
            f"These trees have {leaves:,} leaf values, and a query can hold {MOST_LEAVES:,}. Run "
            f"again with fewer or smaller trees, by setting {key}."
        )


class TreeWriter:
    """Writes the trees of one model. A model may have many nodes, so this works on plain text."""

    def __init__(self, rows: SqlRows) -> None:
        self._rows, self._dialect = rows, rows.query.dialect
        self._columns: dict[int, Sql] = {}
        self._used: dict[str, Sql] = {}

    def is_one_hot(self, position: int) -> bool:
        """Whether the terms of a text column start at `position`."""
        return position in self._rows.levels

    def at_most(self, position: int, threshold: float) -> Test:
        """Go left if the term at `position` is at most `threshold`."""
        term = self._rows.terms[position]
        if math.isinf(threshold):
            return ("TRUE", "FALSE") if threshold > 0 else ("FALSE", "TRUE")
        if isinstance(term, Indicator) and term.unseen <= threshold < 1:
            codes = self._use(term.column.codes)
            return f"{codes} <> {term.code}", f"{codes} = {term.code}"
        if position not in self._columns:
            self._columns[position] = term.named("term")
        name, number = self._use(self._columns[position]), self._dialect.number(threshold)
        return f"{name} <= {number}", f"{name} > {number}"

    def outside(self, position: int, codes: Iterable[int]) -> Test:
        """Go right if the text column whose terms start at `position` has one of `codes`."""
        name = self._use(self._rows.levels[position].codes)
        test = self._dialect.membership(name, list(map(str, codes)))
        return f"NOT {test}", test

    def outside_numbers(self, position: int, codes: Collection[int], count: int) -> Test:
        """`outside` for a term of level numbers, which `Bins` turns into `count` codes."""
        if position not in self._columns:
            code = self._rows.terms[position].named("level") + 1
            self._columns[position] = (code < count).where(code, 0).named("level")
        name, others = self._use(self._columns[position]), set(range(count)).difference(codes)
        is_inverted = len(others) < len(codes)
        test = self._dialect.membership(name, [*map(str, sorted(others if is_inverted else codes))])
        return (test, f"NOT {test}") if is_inverted else (f"NOT {test}", test)

    def with_gaps(self, test: Test, flag: int, go_left: bool) -> Test:
        """`test`, except that a row whose term at `flag` marks a gap goes one way."""
        known, gap = self.at_most(flag, 0.0)
        left, right = test
        if go_left:
            return f"{gap} OR {left}", f"{known} AND {right}"
        return f"{known} AND {left}", f"{gap} OR {right}"

    def tree(
        self, root: int, split: Callable[[int], Split | None], leaf: Callable[[int], str]
    ) -> Sql:
        """One tree. `split` describes a node, or gives None if `leaf` gives its value.

        The more branched child continues its parent's CASE, so the nesting grows only with the
        logarithm of the number of leaves. SQLite cannot parse more than about 18 levels.
        """
        self._used = {}
        nodes = [(root, split(root))]
        for _, own in nodes:
            nodes += [(child, split(child)) for child in own[1:]] if own else ()
        done: dict[int, tuple[int, str, bool]] = {}
        for node, own in reversed(nodes):
            if own is None:
                done[node] = 0, leaf(node), False
                continue
            sides = sorted(zip((done.pop(own.left), done.pop(own.right)), own.test), key=_nesting)  # noqa: B905
            ((inner, text, is_open), test), ((outer, rest, continues), _) = sides
            then = _closed(text) if is_open else text
            rest = rest if continues else f"ELSE {rest}"
            done[node] = max(inner + 1, outer), f"WHEN {test} THEN {then}\n{rest}", True
        _, text, is_open = done[root]
        return self._rows.query.of(_closed(text) if is_open else text, self._used.values())

    def _use(self, column: Sql) -> str:
        self._used[column.text] = column
        return column.text


def _closed(branches: str) -> str:
    if branches.count("\n") == 1:
        return "CASE {} {} END".format(*branches.split("\n"))
    return "CASE" + indented(f"\n{branches}") + "\nEND"


def _nesting(side: tuple[tuple[int, str, bool], str]) -> int:
    return side[0][0]
