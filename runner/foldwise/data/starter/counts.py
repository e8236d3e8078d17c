"""Recognising a count target, and its exposure column.

The thresholds here are judgements; no tuning is recorded.
"""

from __future__ import annotations

import re

from foldwise.core.arrays import Floats
from foldwise.core.columns import normalise_name
from foldwise.core.lazy import np, pd, special
from foldwise.data.cleaned import Cleaned
from foldwise.data.outcomes import suited_family
from foldwise.data.values.kinds import number_columns

_EXPOSURE = re.compile(
    r"(.*[\W_])?(exposure|expo|holders|population|at[ _-]?risk|(person|policy)[ _-]?years)"
)
_LEAST_SKEW = 0.3
"""The least skewness of a target that is taken for counts."""
_TOP_OF_A_SCALE = 10
"""Whole numbers from 1 up to at most this are taken for a rating scale, and not for counts."""


def looks_like_counts(target: pd.Series) -> bool:
    """Whether the target is whole numbers that start at 0 or 1 and are skewed to the right."""
    if suited_family(target) != "poisson" or target.skew() < _LEAST_SKEW:
        return False
    return bool(target.min() == 0 or (target.min() == 1 and target.max() > _TOP_OF_A_SCALE))


def is_named_like_exposure(name: str) -> bool:
    """Whether a name is one such as `exposure` or `person_years`."""
    return _EXPOSURE.fullmatch(normalise_name(name)) is not None


def likely_exposure(data: Cleaned) -> str | None:
    """Return the column that the counts are most nearly proportional to, if there is one.

    A column named like an exposure only has to lower the Poisson deviance of a constant rate. Any
    other must halve it.
    """
    numbers = number_columns(data.frame)
    counts, shares = numbers[str(data.dataset.target)], {}
    constant = _deviance(counts, np.ones(len(counts)))
    for name, values in numbers.items():
        is_free = name not in data.dataset.roles.values()
        # An exposure may be zero only where the count is zero.
        if is_free and ((values > 0) | ((values == 0) & (counts == 0))).all():
            shares[name] = _deviance(counts, values) / constant
    named = [name for name, share in shares.items() if share < 1 and is_named_like_exposure(name)]
    others = [name for name, share in shares.items() if share < 0.5]
    return min(named or others, key=shares.__getitem__, default=None)


def _deviance(counts: Floats, exposures: Floats) -> float:
    """Half the Poisson deviance of one rate for all rows."""
    return float(special.kl_div(counts, exposures * (counts.sum() / exposures.sum())).sum())
