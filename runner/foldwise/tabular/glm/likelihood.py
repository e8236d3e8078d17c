"""The deviance of a design under a family, as a function of the standardised coefficients.

A vector of coefficients holds, for each output in turn, an intercept and a slope per term.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.lazy import np
from foldwise.tabular.design.base import Design
from foldwise.tabular.glm.matrix import Block, StandardMatrix, mirrored
from foldwise.tabular.linear.factor import ordered_cholesky
from foldwise.targets.families import Binomial, Family


@dataclass(frozen=True)
class Likelihood:
    matrix: StandardMatrix
    family: Family
    y: Floats
    """The response, with the shape (outputs, rows)."""
    weights: Floats | None
    offset: Floats | None
    """The logarithm of each row's exposure."""
    known: Floats | None = None
    """What another part of the model adds to the linear predictor, with the shape of `y`."""

    @classmethod
    def of(
        cls, design: Design, family: Family, jobs: int = 1, is_rough: bool = False
    ) -> Likelihood:
        """The likelihood of `design` under `family`. `is_rough` allows single precision."""
        offset = None if design.exposure is None else np.log(design.exposure)
        y = family.padded(family.response(design.y))
        weights, trials = design.weights, design.structure.trials
        if weights is not None and trials is not None:  # Each trial counts as one observation.
            weights = weights * (trials.sum() / weights.sum())
        return cls(
            StandardMatrix.of(design, family.outputs, jobs, is_rough),
            family,
            y,
            weights,
            offset,
        )

    def under(self, family: Family) -> Likelihood:
        """The same rows under another family."""
        return self if family == self.family else replace(self, family=family)

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.family.outputs * self.matrix.width

    @cached_property
    def row_weights(self) -> Floats:
        return np.ones(self.y.shape[1]) if self.weights is None else self.weights

    @cached_property
    def intercepts(self) -> Integers:
        """The positions of the free intercepts. With several outputs, the first is fixed at 0."""
        return np.arange(0, self.size, self.matrix.width)[self.family.outputs > 1 :]

    @cached_property
    def gram(self) -> Floats:
        return self.matrix.gram(self.row_weights)

    @cached_property
    def estimable(self) -> Integers:
        """The positions of the free coefficients, without those of linearly dependent terms."""
        return (self.intercepts[:, None] + np.flatnonzero(independent(self.gram))).ravel()

    @cached_property
    def overall_means(self) -> Floats:
        """Each output's mean per unit of exposure."""
        weights = self.row_weights
        total = weights.sum() if self.offset is None else weights @ np.exp(self.offset)
        return np.asarray(self.y @ weights / total)[:, None]

    @cached_property
    def level_shares(self) -> Floats:
        """Each level's share of each class, or of the target's total. The shape is (outcomes,
        terms)."""
        matrix, is_binomial = self.matrix, isinstance(self.family, Binomial)

        def of_block(block: Block) -> Floats:
            y = self.y[:, block.rows]
            return np.array([block.sums(own) for own in ([1 - y[0], y[0]] if is_binomial else y)])

        sums = np.sum([*matrix.each(of_block)], axis=0)
        return np.asarray(sums[:, 1:] / sums[:, :1] * np.nan_to_num(matrix.scales) + matrix.shifts)

    @cached_property
    def start(self) -> Floats:
        """The coefficients of the null model, which gives every row the overall means."""
        coefficients = np.zeros((self.family.outputs, self.matrix.width))
        coefficients[:, :1] = self.family.linear(self.overall_means)
        return coefficients.ravel()

    @cached_property
    def start_deviance(self) -> float:
        means = self.overall_means * (1 if self.offset is None else np.exp(self.offset))
        return float(self.family.deviances(self.y, means).sum(axis=0) @ self.row_weights)

    def deviance(self, loss: Floats) -> Floats:
        """Convert a `loss` from `evaluate` to a deviance."""
        return 2 * (loss - self._start_loss) + self.start_deviance

    def eta(self, coefficients: Floats) -> Floats:
        """The linear predictor of every row, including any offset."""
        return np.concatenate([*self.matrix.each(lambda b: self._eta(b, coefficients))], axis=-1)

    def evaluate(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The loss and its gradient for each vector along the last axis.

        The loss is half the deviance plus a constant. It is NaN where a mean is impossible.
        """

        def of_block(block: Block) -> tuple[Floats, Floats]:
            with np.errstate(all="ignore"):
                eta = self._eta(block, coefficients)
                losses, slopes = self.family.losses(self.y[:, block.rows], eta)
                if self.weights is not None:
                    slopes *= self.weights[block.rows]
                return losses[..., 0, :] @ self.row_weights[block.rows], block.sums(slopes)

        loss, gradient = np.zeros(coefficients.shape[:-1]), np.zeros(coefficients.shape)
        with np.errstate(all="ignore"):
            for own, sums in self.matrix.each(of_block):
                loss += own
                gradient += sums.reshape(gradient.shape)
        return loss, gradient

    def hessian(self, coefficients: Floats, free: Integers) -> Floats:
        """The Hessian of the loss at `coefficients`, for those at the positions `free`."""
        if coefficients is self.start and self.offset is None and "gram" in vars(self):
            # Every row has the same expected curvature there, which does for a first step.
            [own] = self.family.information(self.by_output(self.start)[:, :1]).T
            outputs, columns = np.divmod(free, self.matrix.width)
            return np.asarray(own[np.ix_(outputs, outputs)] * self.gram[np.ix_(columns, columns)])

        def curvatures(block: Block) -> Floats:
            return self.family.curvatures(self.y[:, block.rows], self._eta(block, coefficients))

        return self.outer_sum(curvatures, free)

    def outer_sum(self, per_row: Callable[[Block], Floats], free: Integers) -> Floats:
        """The weighted sum of `M ⊗ xxᵀ` over the rows, given each row's symmetric matrix `M`."""
        outputs, output_places = np.unique(free // self.matrix.width, return_inverse=True)
        columns, column_places = np.unique(free % self.matrix.width, return_inverse=True)
        if 4 * len(columns) > 3 * self.matrix.width:  # Picking them out would cost more.
            columns, column_places = np.arange(self.matrix.width), columns[column_places]
        pairs = list(combinations_with_replacement(range(len(outputs)), 2))
        grams = np.zeros((len(pairs), len(columns), len(columns)))
        for block in self.matrix.blocks:
            factors, part = per_row(block), block.only(columns)
            for (one, other), gram in zip(pairs, grams, strict=True):
                own = factors[outputs[one], outputs[other]]
                part.add_gram(own * self.row_weights[block.rows], gram)
        whole = np.empty((len(outputs), len(columns)) * 2)
        for (one, other), gram in zip(pairs, grams, strict=True):
            whole[one, :, other] = whole[other, :, one] = mirrored(gram)
        square = whole.reshape(len(outputs) * len(columns), -1)
        places = output_places * len(columns) + column_places
        return square if len(places) == len(square) else square[np.ix_(places, places)]

    def by_output(self, coefficients: Floats) -> Floats:
        """Reshape the last axis of `coefficients` to (outputs, columns)."""
        return coefficients.reshape(*coefficients.shape[:-1], -1, self.matrix.width)

    def original(self, coefficients: Floats) -> Floats:
        """Convert `coefficients` to the terms' own units, with the shape (outputs, 1 + terms)."""
        return self.matrix.original(self.by_output(coefficients))

    @cached_property
    def _start_loss(self) -> Floats:
        return self.evaluate(self.start)[0]

    def _eta(self, block: Block, coefficients: Floats) -> Floats:
        eta = block.times(self.by_output(coefficients))
        if self.offset is not None:
            eta += self.offset[block.rows]
        if self.known is not None:
            eta += self.known[:, block.rows]
        return eta


def independent(gram: Floats) -> Flags:
    """Which columns of the Gram matrix `gram` are linearly independent of earlier ones."""
    return ordered_cholesky(np.pad(gram, (0, 1)))[1]
