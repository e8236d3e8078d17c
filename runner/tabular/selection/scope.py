"""Which subsets a search may consider, and how to say what that will cost."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate

from runner.config.settings import Columns
from runner.core.errors import InputError
from runner.core.messages import Finding
from runner.core.wording import counted, suggestion
from runner.tabular.design import Design
from runner.tabular.selection.criteria import LABELS, Criterion
from runner.tabular.selection.grams import Subset

_UNITS = {"s": 1, "min": 60, "h": 3600, "days": 86_400, "years": 31_557_600}


@dataclass(frozen=True)
class Scope:
    widths: tuple[int, ...]
    """Each feature's number of terms."""
    always: Subset
    cap: int
    """The greatest size, which counts the features that are always in."""
    findings: tuple[Finding, ...] = ()

    @property
    def free(self) -> Subset:
        return tuple(feature for feature in range(len(self.widths)) if feature not in self.always)

    @property
    def room(self) -> int:
        """The most free features in a subset."""
        return self.cap - len(self.always)

    @property
    def count(self) -> int:
        return subset_count(len(self.free), self.room)


def scope_of(design: Design, criterion: Criterion, always: Columns, max_size: int | None) -> Scope:
    features, rows = design.features, len(design.y)
    for name in always:
        if name not in features:
            raise InputError(
                f"selection.always names '{name}', which is not a feature. "
                + suggestion(name, features)
            )
    terms = Counter(term.feature for term in design.terms)
    widths = tuple(terms[feature] for feature in features)
    forced = tuple(sorted({features.index(name) for name in always}))
    scope = Scope(widths, forced, len(features) if max_size is None else min(max_size, len(widths)))
    if criterion == "cv" or terms.total() <= rows - 2:
        return scope
    # Near as many terms as rows, these criteria all favour a fit that interpolates.
    most = min(rows - 2, rows // 2 if max_size is None else rows) - sum(widths[f] for f in forced)
    if most < 0:
        raise InputError(
            f"selection.always has too many terms for {LABELS[criterion]} on "
            f"{counted(rows, 'row')}. Name fewer features, or set selection.criterion=cv."
        )
    widest = sorted((widths[feature] for feature in scope.free), reverse=True)
    cap = len(forced) + bisect_right(list(accumulate(widest)), most)
    if cap >= scope.cap:
        return scope
    message = (
        f"{LABELS[criterion]} is undefined where terms approach rows ({terms.total():,} terms, "
        f"{rows:,} rows), so the size was capped at {counted(cap, 'feature')}. Set "
        "selection.max_size yourself, or use selection=forward with selection.criterion=cv."
    )
    return Scope(widths, forced, cap, (Finding("size_capped", "{text}", text=message),))


def subset_count(features: int, room: int) -> int:
    """How many subsets of some features have at most `room` members."""
    if room >= features:
        return 1 << features
    total, ways = 0, 1
    for size in range(room + 1):
        total, ways = total + ways, ways * (features - size) // (size + 1)
    return total


def amount(count: int) -> str:
    return f"{count:,}" if count < 10**16 else f"{Decimal(count):.1e}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return "under a second"
    if seconds > 1e6 * _UNITS["years"]:
        return "over a million years"
    unit = [name for name, length in _UNITS.items() if seconds >= 2 * length or length == 1][-1]
    return f"about {float(f'{seconds / _UNITS[unit]:.2g}'):,g} {unit}"
