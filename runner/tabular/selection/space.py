"""Which subsets a search may consider."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeAlias

from runner.config.settings import Columns
from runner.core.arrays import Flags
from runner.core.errors import InputError
from runner.core.lazy import np
from runner.core.messages import Finding
from runner.core.wording import counted, suggestion
from runner.tabular.design import Design
from runner.tabular.selection.criteria import LABELS, Criterion

Subset: TypeAlias = tuple[int, ...]
"""Positions in `Design.features`, ascending."""


@dataclass(frozen=True)
class SearchSpace:
    """The subsets that hold the features in `always` and have at most `max_size` in all."""

    widths: tuple[int, ...]
    """Each feature's number of terms."""
    always: Subset
    max_size: int
    findings: tuple[Finding, ...] = ()

    @property
    def free(self) -> Subset:
        return tuple(feature for feature in range(len(self.widths)) if feature not in self.always)

    @property
    def max_free(self) -> int:
        """The most free features in a subset."""
        return self.max_size - len(self.always)

    @property
    def count(self) -> int:
        return subset_count(len(self.free), self.max_free)


def search_space(
    design: Design, criterion: Criterion, always: Columns, max_size: int | None
) -> SearchSpace:
    """The subsets that the settings allow, less those too large for the criterion to judge."""
    features, rows = design.features, len(design.y)
    for name in always:
        if name not in features:
            raise InputError(
                f"selection.always names '{name}', which is not a feature. "
                + suggestion(name, features)
            )
    terms = Counter(term.feature for term in design.terms if not term.is_reference)
    widths = tuple(terms[feature] for feature in features)
    forced = tuple(sorted({features.index(name) for name in always}))
    space = SearchSpace(
        widths, forced, len(features) if max_size is None else min(max_size, len(widths))
    )
    if criterion == "cv" or terms.total() <= rows - 2:
        return space
    # Near as many terms as rows, these criteria all favour a fit that interpolates.
    most = min(rows - 2, rows // 2 if max_size is None else rows) - sum(widths[f] for f in forced)
    if most < 0:
        raise InputError(
            f"selection.always has too many terms for {LABELS[criterion]} on "
            f"{counted(rows, 'row')}. Name fewer features, or set selection.criterion=cv."
        )
    widest = sorted((widths[feature] for feature in space.free), reverse=True)
    size = len(forced) + bisect_right(list(accumulate(widest)), most)
    if size >= space.max_size:
        return space
    finding = Finding(
        "size_capped",
        "{criterion} is undefined where terms approach rows ({term_count} terms, {rows} rows), so "
        "the size was capped at {size:feature}. Set selection.max_size yourself, or use "
        "selection=forward with selection.criterion=cv.",
        criterion=LABELS[criterion],
        term_count=terms.total(),
        rows=rows,
        size=size,
    )
    return SearchSpace(widths, forced, size, (finding,))


def subset_of(members: Flags) -> Subset:
    """The subset of the features whose flag is set."""
    return tuple(np.flatnonzero(members).tolist())


def toggled(subset: Subset, feature: int) -> Subset:
    """The subset with a feature added if it lacks it, and else removed."""
    return tuple(sorted({*subset} ^ {feature}))


def subset_count(features: int, max_added: int) -> int:
    """How many subsets of some features have at most `max_added` members."""
    if max_added >= features:
        return 1 << features
    total, ways = 0, 1
    for size in range(max_added + 1):
        total, ways = total + ways, ways * (features - size) // (size + 1)
    return total
