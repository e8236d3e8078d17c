"""The probabilities that scikit-learn's classifiers and forests give."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np


def for_all_classes(probabilities: Floats, seen: Integers, count: int, floor: float) -> Floats:
    """A column for each of `count` classes, given those that were `seen`, with none impossible.

    A zero, from a class that training lacked or that no tree voted for, is raised to `floor`. One
    such mistake would else outweigh dozens of ordinary ones in the log loss.
    """
    whole = np.zeros((len(probabilities), count))
    whole[:, seen] = probabilities
    if (is_zero := whole == 0).any():
        whole = np.where(is_zero, floor, whole) / (1 + floor * is_zero.sum(axis=1, keepdims=True))
    return whole
