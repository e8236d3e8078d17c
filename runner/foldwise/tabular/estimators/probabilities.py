"""Completing the class probabilities that classifiers and forests return."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np


def for_all_classes(probabilities: Floats, seen: Integers, count: int, floor: float) -> Floats:
    """Expand probabilities of the `seen` classes to all `count` classes, with none at zero.

    A zero, from a class that training lacked or that no tree voted for, is raised to `floor`.
    Otherwise one such mistake would outweigh dozens of ordinary ones in the log loss.
    """
    whole = np.zeros((len(probabilities), count))
    whole[:, seen] = probabilities
    if (is_zero := whole == 0).any():
        whole = np.where(is_zero, floor, whole) / (1 + floor * is_zero.sum(axis=1, keepdims=True))
    return whole
