"""Inner folds and clusters that respect `dataset.group` and `dataset.time` under any split."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from foldwise.data.cleaned import Cleaned
from foldwise.data.splits.base import Folding
from foldwise.data.splits.by_column import Grouped, Timed
from foldwise.data.structure import periods

_FEWEST_UNITS = 5
"""With fewer times or groups than this, a training set may have too few to be divided by them."""


def respecting_structure(folding: Folding, data: Cleaned, seed: int) -> Folding:
    """Complete the `folding` of a split that ignores groups and times, such as `none` or `kfold`.

    Its outer folds stay as they were asked for. Tuning inside them keeps groups together or times
    in order, and the standard errors of scores are clustered.
    """
    if folding.clusters is not None or data.dataset.user is not None:
        return folding
    structure = data.structure
    groups, times = structure.groups, structure.times
    if times is not None and times.max() + 1 >= _FEWEST_UNITS:
        inner = partial(Timed().divide, str(structure.time_column), times)
        return replace(folding, inner=inner, clusters=periods(times) if groups is None else groups)
    if groups is not None and groups.max() + 1 >= _FEWEST_UNITS:
        inner = partial(Grouped().divide, structure.group_label, groups, data.strata, seed)
        return replace(folding, inner=inner, clusters=groups)
    return replace(folding, clusters=groups)
