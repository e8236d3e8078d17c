"""Average marginal effects: how the mean, or a class's probability, moves with each term."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np, sparse
from foldwise.tabular.design.subdesigns import term_positions
from foldwise.tabular.glm.inference import GlmInference
from foldwise.tabular.glm.matrix import Block

_MOST_CELLS = 4_000_000
"""Above this many rows times levels, level effects are averaged over an even sample of rows."""


def marginal_effects(inference: GlmInference) -> tuple[Floats, Floats]:
    """The effects, as outputs by terms and per unit of any exposure, and their gradients.

    For a number it is the derivative. For a level it is the change from the reference level.
    """
    design, likelihood = inference.design, inference.observed
    effects, gradients = _derivatives(inference)
    levels = [term.feature for term in design.terms if term.indicator]
    stride = -(-len(design.y) * len(levels) * likelihood.family.outputs // _MOST_CELLS)
    if levels:
        sample = _sample(likelihood.matrix.blocks, stride)
        weights = np.concatenate(
            [likelihood.row_weights[block.rows][::stride] for block in likelihood.matrix.blocks]
        )
        for feature in dict.fromkeys(levels):
            terms = term_positions(design, [feature])
            effects[:, terms], gradients[:, terms] = _changes(inference, sample, weights, terms)
    return effects, gradients.reshape(*effects.shape, -1)


def _derivatives(inference: GlmInference) -> tuple[Floats, Floats]:
    """The average derivatives, with the shape (outputs, terms), and their gradients."""
    likelihood, family = inference.observed, inference.observed.family
    coefficients = likelihood.by_output(inference.solution.coefficients)
    outputs, width = coefficients.shape
    shares, scales = likelihood.row_weights / likelihood.row_weights.sum(), likelihood.matrix.scales
    slopes, curvatures = np.zeros((outputs, outputs)), np.zeros((outputs, outputs, outputs, width))
    for block in likelihood.matrix.blocks:
        eta, own = block.times(coefficients), shares[block.rows]
        slopes += family.mean_slopes(eta) @ own
        step = family.nudge(eta)
        for output, unit in enumerate(np.eye(outputs)[:, :, None]):
            rise = family.mean_slopes(eta + step * unit) - family.mean_slopes(eta - step * unit)
            curvatures[:, :, output] += block.sums(rise * own / (2 * step))
    original = coefficients[:, 1:] / scales
    gradients = np.einsum("klmc,lt->ktmc", curvatures, original)
    for term, scale in enumerate(scales):
        gradients[:, term, :, term + 1] += slopes / scale
    return slopes @ original, gradients


def _changes(
    inference: GlmInference, sample: Block, weights: Floats, terms: Integers
) -> tuple[Floats, Floats]:
    """The effects of one column's levels and their gradients, by setting all rows to each level."""
    likelihood, family = inference.observed, inference.observed.family
    matrix, columns, shares = likelihood.matrix, terms + 1, weights / weights.sum()
    coefficients = likelihood.by_output(inference.solution.coefficients).copy()
    own, coefficients[:, columns] = coefficients[:, columns], 0
    rest = sample.times(coefficients)
    means, gradients = [], []
    for indicators in np.eye(len(terms) + 1, len(terms), -1):  # The reference level is first.
        values = (indicators - matrix.shifts[terms]) / matrix.scales[terms]
        eta = rest + (own @ values)[:, None]
        means.append(family.means(eta) @ shares)
        gradients.append(sample.sums(family.mean_slopes(eta) * shares))
        gradients[-1][..., columns] = gradients[-1][..., :1] * values
    return np.stack(means[1:], 1) - means[0][:, None], np.stack(gradients[1:], 1) - gradients[0][
        :, None
    ]


def _sample(blocks: list[Block], stride: int) -> Block:
    parts = [block.X[::stride] for block in blocks]
    is_dense = isinstance(parts[0], np.ndarray)
    return Block(slice(None), np.vstack(parts) if is_dense else sparse.vstack(parts, format="csr"))
