"""Features that give a row's class away, even if they have gaps and a few typos."""

from __future__ import annotations

from itertools import pairwise

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.core.messages import Finding
from foldwise.metrics.curves import Cuts
from foldwise.tabular.checks.leaks import leak_finding
from foldwise.tabular.features.columns import Inputs, Levels

_ROWS_PER_CLASS = 1000
_LEAST_ROWS = 10
_TYPOS = 0.01
_PROBES = 30


def class_leaks(inputs: Inputs, actual: Floats, name: str) -> list[Finding]:
    """At most one finding. A column must tell all the classes apart, since one may just be easy."""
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
    culprits = []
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
            culprits.append(feature)
    return [leak_finding(name, "can be read from", culprits)] if culprits else []


def _keeps_order(differences: Floats) -> bool:
    """A quick look at some pairs of rows of two classes, which rules out nearly every column."""
    rises, falls = np.count_nonzero(differences >= 0), np.count_nonzero(differences <= 0)
    return bool(min(rises, falls) <= _PROBES / 5)


def _bands(values: Floats, codes: Integers) -> Integers:
    """Each value's band, with the best cut between neighbouring classes, and one band for gaps."""
    is_known = ~np.isnan(values)
    parts = [
        own for code in range(codes.max() + 1) if (own := values[is_known & (codes == code)]).size
    ]
    edges = []
    for lower, upper in pairwise(sorted(parts, key=lambda own: float(np.median(own)))):
        cuts = Cuts(np.append(lower, upper), np.arange(len(lower) + len(upper)) >= len(lower))
        edges.append(cuts.thresholds[(cuts.hits - cuts.false_alarms).argmax()])
    return np.where(is_known, np.searchsorted(np.sort(edges), values, side="right"), len(parts))
