"""Strong hierarchy: a power or an interaction is kept only with its lower-order parts."""

from __future__ import annotations

from collections import Counter
from itertools import product

from foldwise.tabular.design.base import Design


def parts_of(design: Design) -> tuple[frozenset[int], ...]:
    """List each feature's lower-order parts, as positions in `design.features`.

    The parts of `a^2:b` are those of `a`, `a^2`, `b` and `a:b` that the design has.
    """
    powers = {term.feature: Counter(f.feature for f in term.factors) for term in design.terms}
    factors = [powers.get(feature) or Counter([feature]) for feature in design.features]
    position_of = {frozenset(own.items()): position for position, own in enumerate(factors)}

    def parts(own: Counter[str]) -> frozenset[int]:
        lower = product(*(range(power + 1) for power in own.values()))
        divisors = (+Counter(dict(zip(own, chosen, strict=True))) for chosen in lower)
        keys = (frozenset(divisor.items()) for divisor in divisors if divisor != own)
        return frozenset(position_of[key] for key in keys if key in position_of)

    return tuple(parts(own) if own.total() > 1 else frozenset() for own in factors)
