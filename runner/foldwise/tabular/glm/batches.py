"""Fit many small unpenalised submodels at once, each starting from one known fit.

One pass over the rows gives all their gradients. Each fit starts with its block of the known
Hessian and refines it by BFGS updates, so that no fit computes a Hessian of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.tabular.glm.irls import Irls
from foldwise.tabular.glm.likelihood import Likelihood

TOLERANCE = 1e-11
"""A fit has converged when a step would gain less than this share of the null deviance."""
_MOST_STEPS = 16
"""A fit that needs more BFGS steps is handed to the full IRLS."""
_CELLS = 1 << 17
"""The number of fits times rows in one pass, chosen to keep its arrays in the CPU cache."""
_LEAST_FITS = 8
"""The smallest batch, unless memory forbids it."""
_MOST_INVERSE_CELLS = 1 << 22
"""The most cells in a batch's inverse Hessians, which bounds them at 32 MB."""


class Expansion(NamedTuple):
    """The second-order Taylor expansion of the loss around `point`."""

    point: Floats
    gradient: Floats
    hessian: Floats
    """The Hessian of all the coefficients."""

    @classmethod
    def at(cls, likelihood: Likelihood, point: Floats) -> Expansion:
        hessian = likelihood.hessian(point, np.arange(likelihood.size))
        return cls(point, likelihood.evaluate(point)[1], hessian)


class Fits(NamedTuple):
    coefficients: Floats
    deviances: Floats


def fit_each(likelihood: Likelihood, near: Expansion, frees: Sequence[Integers]) -> Fits:
    """Fit each set of free coefficients in `frees`, starting from the expansion `near`.

    The terms of each set must be linearly independent.
    """
    coefficients, losses = fit_together(likelihood, near, frees)
    for at in np.flatnonzero(np.isnan(losses)).tolist():
        search = Irls(likelihood, frees[at])
        coefficients[at], losses[at] = search.solve(tolerance=TOLERANCE), search.loss
    return Fits(coefficients, likelihood.deviance(losses))


def fit_together(
    likelihood: Likelihood, near: Expansion, frees: Sequence[Integers]
) -> tuple[Floats, Floats]:
    """The coefficients and the loss of each fit, with NaN for one that needs the full IRLS."""
    rows = likelihood.matrix.blocks[0].X.shape[0] * likelihood.family.outputs
    room = _MOST_INVERSE_CELLS // max(map(len, frees)) ** 2
    step = max(min(max(_CELLS // rows, _LEAST_FITS), room), 1)
    parts = [_batch(likelihood, near, frees[at : at + step]) for at in range(0, len(frees), step)]
    coefficients, losses = (np.concatenate(own) for own in zip(*parts, strict=True))
    return coefficients, losses


def _batch(
    likelihood: Likelihood, near: Expansion, frees: Sequence[Integers]
) -> tuple[Floats, Floats]:
    """Run BFGS on one batch. Returns coefficients and losses, with a NaN loss if unconverged."""
    count, size, width = len(frees), likelihood.size, max(map(len, frees))
    # Short sets are padded with a spare coefficient, whose gradient is always 0.
    places = np.full((count, width), size)
    for own, free in zip(places, frees, strict=True):
        own[: len(free)] = free

    def spread(values: Floats, fits: Integers) -> Floats:
        whole = np.zeros((len(fits), size + 1))
        np.put_along_axis(whole, places[fits], values, axis=1)
        return whole[:, :size]

    def evaluated(values: Floats, fits: Integers) -> tuple[Floats, Floats]:
        losses, gradients = likelihood.evaluate(spread(values, fits))
        own = np.take_along_axis(gradients, places[fits] % size, axis=1)
        return losses, own * (places[fits] < size)

    inverses = _inverses(near.hessian, places)
    points = _times(inverses, np.append(near.hessian @ near.point - near.gradient, 0)[places])
    fits, enough = np.arange(count), TOLERANCE * likelihood.start_deviance
    steepest = 10 * near.hessian.trace()
    best, least = np.zeros((count, width)), np.full(count, np.nan)
    losses, gradients = evaluated(points, fits)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            steps = -_times(inverses, gradients)
            gains = -(steps * gradients).sum(axis=1)
            # The gradient itself must be small too, in case an inverse has gone astray.
            is_flat = (gradients**2).sum(axis=1) <= enough * steepest
            is_done = (np.abs(gains) <= enough) & is_flat
            best[fits[is_done]] = (points + steps)[is_done]
            least[fits[is_done]] = (losses - gains / 2)[is_done]
            going = np.flatnonzero(~is_done & (gains > 0))
            if not going.size:
                break
            fits, steps, inverses = fits[going], steps[going], inverses[going]
            points, before = points[going] + steps, gradients[going]
            losses, gradients = evaluated(points, fits)
            inverses = _bfgs_update(inverses, steps, gradients - before)
    return spread(best, np.arange(count)), least


def _inverses(hessian: Floats, places: Integers) -> Floats:
    """Invert the block of `hessian` that each row of `places` selects."""
    padded = np.zeros((len(hessian) + 1,) * 2)
    padded[:-1, :-1] = hessian
    own, diagonal = padded[places[:, :, None], places[:, None, :]], np.arange(places.shape[1])
    own[:, diagonal, diagonal] += np.where(places < len(hessian), 1e-12, 1) * hessian.max()
    return np.asarray(np.linalg.inv(own))


def _bfgs_update(inverses: Floats, steps: Floats, changes: Floats) -> Floats:
    """Update each inverse Hessian from its step and the change in its gradient."""
    scale = 1 / (steps * changes).sum(axis=1, keepdims=True)
    images = _times(inverses, changes)
    other = scale * (
        (1 + scale * (changes * images).sum(axis=1, keepdims=True)) * steps / 2 - images
    )
    return np.asarray(
        inverses + np.stack([steps, other], axis=2) @ np.stack([other, steps], axis=1)
    )


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]
