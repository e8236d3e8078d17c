"""The subsets that a search may consider."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import TypeAlias

from foldwise.config.settings import Columns
from foldwise.core.arrays import Flags, Floats
from foldwise.core.errors import InputError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.wording import counted, suggestion
from foldwise.tabular.design.base import Design
from foldwise.tabular.selection.criteria import LABELS, Criterion
from foldwise.tabular.selection.hierarchy import parts_of

Subset: TypeAlias = tuple[int, ...]
"""Positions in `Design.features`, ascending."""
Move: TypeAlias = Subset
"""The features that one greedy step adds together, or the single feature that it removes."""
_COUNTED_CELLS = 50_000_000
"""The largest `SearchSpace.branches` array that is built. At a byte per cell it is 50 MB."""


@dataclass(frozen=True)
class SearchSpace:
    """The subsets that contain the features in `always` and have at most `max_size` features.

    A subset that contains a power or an interaction must also contain its lower-order parts.
    """

    widths: tuple[int, ...]
    """Each feature's number of terms."""
    always: Subset
    max_size: int
    parts: tuple[frozenset[int], ...]
    """Each feature's lower-order parts, from `parts_of`."""
    findings: tuple[Finding, ...] = ()

    @property
    def free(self) -> Subset:
        """The features that a search may include or leave out."""
        return tuple(feature for feature in range(len(self.widths)) if feature not in self.always)

    @property
    def max_free(self) -> int:
        """The most free features in a subset."""
        return self.max_size - len(self.always)

    @cached_property
    def free_parts(self) -> Subset:
        """The free features that are parts of others, sorted so that each follows its own parts."""
        needed = set().union(*self.parts) - set(self.always)
        return tuple(sorted(needed, key=lambda feature: (len(self.parts[feature]), feature)))

    def allows(self, subset: Iterable[int]) -> bool:
        """Whether `subset` contains the parts of each of its features."""
        inside = set(subset)
        return all(self.parts[feature] <= inside for feature in inside)

    @cached_property
    def branches(self) -> Flags | None:
        """Every valid combination of `free_parts`, as rows of feature flags, or None if too
        many.

        Once a combination is fixed, each other feature is either impossible or unconstrained,
        which makes the subsets easy to count.
        """
        chosen = np.isin(np.arange(len(self.widths)), self.always)[None]
        for feature in self.free_parts:
            has_parts = chosen[:, sorted(self.parts[feature])].all(axis=1)
            added = chosen[has_parts & (chosen.sum(axis=1) < self.max_size)]
            added[:, feature] = True
            chosen = np.vstack([chosen, added])
            if chosen.size > _COUNTED_CELLS:
                return None
        return chosen

    @cached_property
    def count(self) -> int:
        """The number of subsets, or an upper bound on it if `branches` is None."""
        if self.branches is None:
            return subset_count(len(self.free), self.max_free)
        kinds = Counter(self._choices(self.branches)[1])
        return sum(times * subset_count(*kind) for kind, times in kinds.items())

    def containing(self) -> Floats:
        """For each feature, the number of subsets that contain it."""
        assert self.branches is not None
        is_open, choices = self._choices(self.branches)
        counts = {
            c: (subset_count(*c), subset_count(max(c[0] - 1, 0), c[1] - 1)) for c in set(choices)
        }
        every, with_one = np.array([counts[choice] for choice in choices], float).T
        return np.asarray(every @ self.branches + with_one @ is_open)

    def _choices(self, branches: Flags) -> tuple[Flags, list[tuple[int, int]]]:
        """Flag the features that each branch may add, and count them and the places left for
        them."""
        is_open = np.zeros_like(branches)
        for feature in set(self.free) - set(self.free_parts):
            is_open[:, feature] = branches[:, sorted(self.parts[feature])].all(axis=1)
        room = self.max_size - branches.sum(axis=1)
        return is_open, list(zip(is_open.sum(axis=1).tolist(), room.tolist(), strict=True))


def search_space(
    design: Design, criterion: Criterion, always: Columns, max_size: int | None
) -> SearchSpace:
    """Build the space that the settings `always` and `max_size` allow for `design`.

    An in-sample `criterion` is undefined as the terms approach the rows, so it may lower the
    size limit, and add a finding that says so.
    """
    features, rows = design.features, len(design.y)
    for name in always:
        if name not in features:
            raise InputError(
                f"selection.always names '{name}', which is not a feature. "
                + suggestion(name, features)
            )
    terms = Counter(term.feature for term in design.terms if not term.is_reference)
    widths = tuple(terms[feature] for feature in features)
    parts, named = parts_of(design), {features.index(name) for name in always}
    named |= {
        features.index(term.feature) for term in design.terms if term.is_group and not term.levels
    }
    forced = tuple(sorted(named.union(*(parts[feature] for feature in named))))
    if max_size is not None and len(forced) > max_size:
        fix = Fix.setting("selection.max_size", len(forced))
        raise InputError(
            f"selection.always comes to {len(forced)} features with their parts, and the limit on "
            f"the size counts them. Set {fix} or more.",
            fix,
        )
    size = len(features) if max_size is None else min(max_size, len(features))
    space = SearchSpace(widths, forced, size, parts)
    if criterion == "cv" or terms.total() <= rows - 2:
        return space
    # With nearly as many terms as rows, in-sample criteria all favour a fit that interpolates.
    most = min(rows - 2, rows // 2 if max_size is None else rows) - sum(widths[f] for f in forced)
    if most < 0:
        fix = Fix.setting("selection.criterion", "cv")
        raise InputError(
            f"selection.always has too many terms for {LABELS[criterion]} on "
            f"{counted(rows, 'row')}. Name fewer features, or set {fix}.",
            fix,
        )
    widest = sorted((widths[feature] for feature in space.free), reverse=True)
    size = len(forced) + bisect_right(list(accumulate(widest)), most)
    if size >= space.max_size:
        return space
    finding = AggregateFinding(
        "size_capped",
        "{criterion} is undefined where terms approach rows ({term_count} terms, {rows} rows), so "
        "the size was capped at {size:feature}. Set selection.max_size yourself, or use {fix}.",
        fix=Fix.setting("selection", "forward") + Fix.setting("selection.criterion", "cv"),
        criterion=LABELS[criterion],
        term_count=terms.total(),
        rows=rows,
        size=size,
    )
    return replace(space, max_size=size, findings=(finding,))


def subset_of(members: Flags) -> Subset:
    """Convert a flag for each feature to a subset."""
    return tuple(np.flatnonzero(members).tolist())


def toggled(subset: Subset, move: Move) -> Subset:
    """Apply `move` to `subset`: add the features that it lacks, and remove those that it has."""
    return tuple(sorted({*subset} ^ {*move}))


def subset_count(features: int, max_added: int) -> int:
    """Count the subsets of `features` items that have at most `max_added` members."""
    if max_added >= features:
        return 1 << features
    total, ways = 0, 1
    for size in range(max_added + 1):
        total, ways = total + ways, ways * (features - size) // (size + 1)
    return total
