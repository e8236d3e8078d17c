"""Detect target leakage in classification, allowing for missing values and a few typos."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.core.messages import Finding
from foldwise.metrics.curves import Cuts
from foldwise.tabular.checks.leaks import leak_finding
from foldwise.tabular.features.columns import Inputs, Levels

_ROWS_PER_CLASS = 1000
"""The most rows of each class that are examined, which bounds the time."""
_LEAST_ROWS = 10
"""The fewest rows outside the commonest class that are enough evidence of a leak."""
_TYPOS = 0.01
"""The share of those rows that a leaking column may get wrong."""
_PROBES = 30
"""The number of pairs of rows in the quick screening of a numeric column."""


def class_leaks(
    inputs: Inputs, actual: Floats, name: str, dates: Mapping[str, str]
) -> list[Finding]:
    """At most one finding, for the `inputs` that separate all the classes of target `name`.

    Separating only one class is not reported, since that class may simply be easy.
    """
    members = [np.flatnonzero(actual == code) for code in np.unique(actual)]
    members = sorted((own[:: -(-len(own) // _ROWS_PER_CLASS)] for own in members), key=len)
    rows, codes = (
        np.concatenate(members),
        np.repeat(np.arange(len(members)), list(map(len, members))),
    )
    # Only the rows outside the commonest class are evidence.
    evidence = len(rows) - len(members[-1])
    if evidence < _LEAST_ROWS:
        return []
    first, second = (own[np.linspace(0, len(own) - 1, _PROBES).astype(int)] for own in members[-2:])
    leaking = []
    for feature, column in inputs.items():
        groups: Integers
        if isinstance(column, Levels):
            groups = np.unique(column.codes[rows], return_inverse=True)[1]
        elif _keeps_order(column[first] - column[second]):
            groups = _bands(column[rows], codes)
        else:
            continue
        size = groups.max() + 1
        counts = np.bincount(groups * len(members) + codes, minlength=size * len(members))
        wrong = len(rows) - counts.reshape(size, -1).max(axis=1).sum()
        if wrong <= max(_TYPOS * evidence, evidence >= 5 * _LEAST_ROWS) and 4 * size <= len(rows):
            leaking.append(feature)
    return [leak_finding(name, "can be read from", leaking, dates)] if leaking else []


def _keeps_order(differences: Floats) -> bool:
    """Whether the `differences` between rows of two classes nearly all have the same sign."""
    rises, falls = np.count_nonzero(differences >= 0), np.count_nonzero(differences <= 0)
    return bool(min(rises, falls) <= _PROBES / 5)


def _bands(values: Floats, codes: Integers) -> Integers:
    """Bin `values` at the best cut between each pair of adjacent classes. NaN gets its own bin."""
    is_known = ~np.isnan(values)
    parts = [
        own for code in range(codes.max() + 1) if (own := values[is_known & (codes == code)]).size
    ]
    edges = []
    for lower, upper in pairwise(sorted(parts, key=lambda own: float(np.median(own)))):
        cuts = Cuts(np.append(lower, upper), np.arange(len(lower) + len(upper)) >= len(lower))
        edges.append(cuts.thresholds[(cuts.hits - cuts.false_alarms).argmax()])
    return np.where(is_known, np.searchsorted(np.sort(edges), values, side="right"), len(parts))
