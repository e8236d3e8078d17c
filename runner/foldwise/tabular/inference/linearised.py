"""Any fit as the least-squares problem that approximates it, from which its errors follow."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np, sparse
from foldwise.tabular.design.matrices import Matrix
from foldwise.tabular.linear.leverage import squared_lengths

_NEGLIGIBLE = 1e-12
"""An eigenvalue of a scaled Gram matrix below this share of the largest is rounding error."""
_MOST_CELLS = 1 << 22
"""A table that is longer than this, with a line for each class, takes its leverages from the
observed scores, which by then give nearly the same."""


@dataclass(frozen=True, kw_only=True)
class LinearisedFit:
    """A fit whose estimates differ from the truth by about `root @ Qᵀ @ residuals`.

    `Q = Z @ whiten` has orthonormal columns, where `Z` is the working design: the terms, each row
    times the square root of its weight in the fit. Most models can use `of_terms` or `of_scores`.
    """

    blocks: Callable[[], Iterable[tuple[slice, Matrix]]]
    """Yields `Z` in blocks of rows, which may be sparse."""
    whiten: Floats
    residuals: Floats
    """The working residuals, so that a row's score is its row of `Z` times its residual."""
    root: Floats
    """The parameters by the columns of `Q`. For least squares it equals `whiten`."""
    df_residual: int
    row_count: int
    """The rows, without any that absorbed effects fit exactly."""
    weights: Floats | None = None
    """The sampling weights. Unequal ones leave a test fewer degrees of freedom."""
    known_leverages: Floats | None = None
    """The rows' leverages, if the model has them already."""
    absorbed_share: float = 0
    """The share of the residual degrees of freedom used by effects that `leverages` omits."""
    kurtosis: float = 3
    """The unweighted residuals' kurtosis, where the model does not expect them to be normal."""
    lines_per_row: int = 1
    """If over 1, `Z` is that many copies of the rows, one below the other. See `of_classes`."""

    @classmethod
    def of_terms(
        cls,
        X: Floats,
        residuals: Floats,
        weights: Floats | None = None,
        hessian: Floats | None = None,
    ) -> LinearisedFit:
        """Linearise an estimate that solves `Σ weight · x · residual = 0`.

        Args:
            X: Rows by parameters, including any constant. For two-stage least squares these are
                the first stage's fitted terms.
            residuals: One for each row, or a function of it such as Huber's ψ.
            weights: The rows' sampling weights.
            hessian: Minus the derivative of that sum in the parameters. By default `XᵀWX`.
        """
        roots = np.ones(len(X)) if weights is None else np.sqrt(weights)
        Z = X * roots[:, None]
        gram = Z.T @ Z
        lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
        values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
        kept = values > _NEGLIGIBLE * values.max(initial=0)
        whiten = root = vectors[:, kept] / np.sqrt(values[kept]) / lengths[:, None]
        if hessian is not None:
            inverse = np.linalg.pinv(hessian / np.outer(lengths, lengths))
            root = inverse / np.outer(lengths, lengths) @ gram @ whiten
        return cls(
            blocks=lambda: [(slice(None), Z)],
            whiten=whiten,
            residuals=residuals * roots,
            root=root,
            df_residual=len(X) - int(kept.sum()),
            row_count=len(X),
            weights=weights,
        )

    @classmethod
    def of_scores(cls, scores: Floats, hessian: Floats) -> LinearisedFit:
        """Linearise a maximum of a likelihood whose rows have no single residual.

        Args:
            scores: Rows by parameters: the gradient of each row's weighted log-likelihood.
            hessian: The Hessian of minus the whole log-likelihood.
        """
        return cls.of_terms(scores, np.ones(len(scores)), hessian=hessian)

    @classmethod
    def of_classes(
        cls,
        scores_if: Callable[[int], Floats],
        probabilities: Floats,
        residuals: Floats,
        hessian: Floats,
        weights: Floats | None = None,
    ) -> LinearisedFit:
        """Linearise a model of several classes, for `errors: auto` only.

        Each row gets a line for every class that it might have had, so its leverage does not
        depend on the class that it has. `of_scores` gives too few degrees of freedom in a small
        table, because the rows with surprising classes seem to carry the fit.

        Args:
            scores_if: Given a class, each row's gradient of the log of its probability.
            probabilities: Classes by rows.
            residuals: Classes by rows: 1 for a row's own class, less the probabilities.
            hessian: The Hessian of minus the whole log-likelihood.
            weights: The rows' weights in that likelihood.
        """
        classes, rows = probabilities.shape
        is_possible = np.maximum(probabilities, residuals) > _NEGLIGIBLE
        scores = (np.where(is_possible[at, :, None], scores_if(at), 0) for at in range(classes))
        if probabilities.size * len(hessian) > _MOST_CELLS:
            factors = residuals if weights is None else residuals * weights
            observed = sum(scaled_rows(*pair) for pair in zip(scores, factors, strict=True))
            return cls.of_scores(np.asarray(observed), hessian)
        roots = np.sqrt(np.maximum(probabilities, _NEGLIGIBLE)).ravel()
        X = np.concatenate(list(scores)) * roots[:, None]
        weights = None if weights is None else np.tile(weights, classes)
        fit = cls.of_terms(X, residuals.ravel() / roots, weights, hessian)
        df = rows * (classes - 1) - fit.whiten.shape[1]
        return replace(fit, df_residual=max(df, 0), row_count=rows, lines_per_row=classes)

    @cached_property
    def leverages(self) -> Floats:
        if self.known_leverages is not None:
            return self.known_leverages
        origin = np.zeros(len(self.whiten))
        return np.concatenate([squared_lengths(Z, origin, self.whiten) for _, Z in self.blocks()])


def stacked(blocks: list[Matrix]) -> Matrix:
    """Join blocks of rows. Sparse ones give a matrix whose rows are quick to select."""
    if isinstance(blocks[0], np.ndarray):
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    return sparse.vstack(blocks, format="csr")


def scaled_rows(Z: Matrix, factors: Floats) -> Matrix:
    """Multiply each row of `Z` by its factor."""
    return Z * factors[:, None] if isinstance(Z, np.ndarray) else sparse.diags_array(factors) @ Z
