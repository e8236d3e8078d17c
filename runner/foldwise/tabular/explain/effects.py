"""Accumulated local effects (Apley and Zhu, 2020), of single features and of pairs.

A partial dependence plot sets a feature to each value in every row, so with correlated features it
evaluates the model on impossible rows. Local effects move each row only to the nearest grid points.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations, product

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.tabular.explain.grids import EffectGrid
from foldwise.tabular.explain.probe import Probe


def effect_curves(
    probe: Probe, grids: Mapping[str, EffectGrid], weights: Floats
) -> dict[str, Floats]:
    """Compute each feature's effect curve, centred on its mean, as grid points by outputs."""
    if not grids:
        return {}
    found = probe.estimates(
        change for name, grid in grids.items() for change in probe.step(name, grid.ends)
    )
    found = found.reshape(len(grids), 2, len(probe.rows), -1)
    curves = {}
    for (name, grid), (low, high) in zip(grids.items(), found, strict=True):
        rises, _ = _means(high - low, grid.steps, len(grid.values) - 1, weights)
        curve = np.vstack([np.zeros_like(rises[:1]), rises.cumsum(axis=0)])
        curves[name] = curve - grid.shares @ curve
    return curves


def interaction_strengths(
    probe: Probe, grids: Mapping[str, EffectGrid], weights: Floats
) -> dict[tuple[str, str], float]:
    """For each pair of features, the standard deviation of their second-order local effect."""
    if not (pairs := list(combinations(grids, 2))):
        return {}
    steps = {name: probe.step(name, grid.ends) for name, grid in grids.items()}
    found = probe.estimates(
        a | b for one, other in pairs for a, b in product(steps[one], steps[other])
    )
    corners = found.reshape(len(pairs), 4, len(probe.rows), -1)
    second_differences = corners[:, 0] - corners[:, 1] - corners[:, 2] + corners[:, 3]
    return {
        pair: _strength(difference, [grids[name] for name in pair], weights)
        for pair, difference in zip(pairs, second_differences, strict=True)
    }


def _strength(second_differences: Floats, grids: Sequence[EffectGrid], weights: Floats) -> float:
    """Accumulate the rows' second differences over two grids, and remove the main effects."""
    one, other = grids
    down, across = len(one.values), len(other.values)
    cells = np.where(
        (one.steps < 0) | (other.steps < 0), -1, one.steps * (across - 1) + other.steps
    )
    means, totals = _means(second_differences, cells, (down - 1) * (across - 1), weights)
    surface = np.zeros((down, across, second_differences.shape[1]))
    surface[1:, 1:] = means.reshape(down - 1, across - 1, -1).cumsum(axis=0).cumsum(axis=1)
    # Each grid point is weighted by the rows in the four cells around it.
    padded = np.pad(totals.reshape(down - 1, across - 1), 1)
    mass = (padded[1:, 1:] + padded[1:, :-1] + padded[:-1, 1:] + padded[:-1, :-1]).reshape(-1, 1)
    roots = np.sqrt(mass / (mass.sum() or 1))
    additive = np.hstack([np.eye(down).repeat(across, 0), np.tile(np.eye(across), (down, 1))])
    X, y = roots * additive, roots * surface.reshape(down * across, -1)
    return float(np.sqrt(((y - X @ np.linalg.lstsq(X, y)[0]) ** 2).sum(axis=0).mean()))


def _means(values: Floats, groups: Integers, count: int, weights: Floats) -> tuple[Floats, Floats]:
    """Each group's weighted mean (0 if it is empty) and total weight. Group -1 is ignored."""
    members = (groups == np.arange(count)[:, None]) * weights
    totals = members.sum(axis=1)
    known = np.where(np.isfinite(values), values, 0)
    return members @ known / np.where(totals > 0, totals, 1)[:, None], totals
