"""What ridge, lasso and elastic net share: the choice of alpha along a path."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from foldwise.config.settings import FoldCount, NonNegative, Positive
from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.folds import Fold
from foldwise.core.lazy import np
from foldwise.core.parallel import in_threads
from foldwise.core.results import Output
from foldwise.tabular.design.base import Design
from foldwise.tabular.glm.fitted import FittedGeneralised
from foldwise.tabular.glm.irls import Penalty
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.glm.path import PenalisedLikelihood, total_deviances
from foldwise.tabular.glm.unpenalised import maximum_likelihood
from foldwise.tabular.linear.least_squares import least_squares
from foldwise.tabular.linear.path_tables import PathScores, PathSlopes, described_path
from foldwise.tabular.linear.standardised import StandardisedMoments, standardised, term_spreads
from foldwise.tabular.models.base import FamilyModel, FittedLinear, FittedModel
from foldwise.tabular.planning.shape import Shape

_PATH_LENGTH, _STAGE = 100, 5
"""How many alphas a default path has, as in glmnet and scikit-learn, and how many are fitted
between checks for stopping early."""


class Penalised(FamilyModel):
    is_quick = True

    alpha: NonNegative | Literal["auto"] = "auto"
    """The penalty on the standardised terms, as in scikit-learn; `auto` cross-validates it."""
    alphas: tuple[Positive, ...] = ()
    """The values that `auto` tries. By default, 100 that span the whole path."""
    folds: FoldCount = 5
    """How many inner folds score each alpha."""
    one_standard_error: bool = False
    """Whether `auto` takes the largest alpha within one standard error of the best."""

    def memory(self, shape: Shape) -> float:
        if shape.is_least_squares:
            return shape.design_bytes + shape.gram_bytes
        if shape.terms <= shape.rows:
            return shape.irls_bytes
        # The active set never has more terms than there are rows.
        active = shape._replace(terms=shape.rows, features=min(shape.features, shape.rows))
        copies = self.folds if self.alpha == "auto" else 1
        return shape.design_bytes + 4 * shape.rows * shape.stored * copies + active.irls_bytes

    @property
    def alpha_units(self) -> str:
        """Under squared error, the words that say what must be set beside the chosen alpha."""
        return ""

    def alpha_range(self, scaled: StandardisedMoments) -> tuple[float, float]:
        """Return the ends of the path: an alpha that all but zeroes the slopes, and a tiny one."""
        raise NotImplementedError

    def slopes(self, scaled: StandardisedMoments, alpha: float) -> Floats:
        """The standardised slopes at one alpha."""
        raise NotImplementedError

    def path(self, scaled: StandardisedMoments, alphas: Floats) -> Floats:
        """Return the standardised slopes for each of some decreasing `alphas`, a row each."""
        raise NotImplementedError

    def family_range(self, problem: PenalisedLikelihood) -> tuple[float, float]:
        """Return the ends of the path for classes, counts or amounts."""
        raise NotImplementedError

    def penalty(self, problem: PenalisedLikelihood, alpha: float) -> Penalty:
        """Return the L1 and L2 penalties on the deviance that `alpha` stands for."""
        raise NotImplementedError

    def fit(self, design: Design, context: Context) -> FittedModel:
        if not design.target.is_least_squares:
            return self._fit_family(design, context)
        if self.alpha == 0:
            return FittedLinear(least_squares(design).coefficients)
        scaled = standardised(design)
        if self.alpha != "auto":
            return FittedLinear(scaled.coefficients(self.slopes(scaled, self.alpha)))

        alphas = self._alphas(self.alpha_range(scaled))

        def errors(fold: Fold) -> tuple[Floats, float]:
            train, test = design.origin.split(fold.train, fold.test)
            own = standardised(train)
            sums = _squared_errors(test, own.coefficients(self.path(own, alphas)))
            return sums, float(test.row_weights.sum())

        folds = context.inner_folds(design.rows, self.folds)
        sums, sizes = zip(*in_threads(errors, folds, context.jobs), strict=True)
        scores = PathScores.of(alphas, np.array(sums), np.array(sizes), self.one_standard_error)
        return FittedPath(scaled.coefficients(self.slopes(scaled, scores.alpha)), self, scores)

    def family_path(self, design: Design, alphas: Floats, stage: int) -> Iterator[Floats]:
        """Yield the path `stage` alphas at a time, as alphas by outputs by intercept and slopes."""
        problem = PenalisedLikelihood.of(design, is_rough=True)
        path = problem.path([self.penalty(problem, alpha) for alpha in alphas.tolist()])
        while found := list(islice(path, stage)):
            yield problem.likelihood.original(np.array(found))

    def _alphas(self, ends: tuple[float, float]) -> Floats:
        return np.unique(self.alphas or np.geomspace(*ends, _PATH_LENGTH))[::-1]

    def _fit_family(self, design: Design, context: Context) -> FittedModel:
        if self.alpha == 0:
            solution = maximum_likelihood(Likelihood.of(design, design.target.glm_family()))
            coefficients = solution.likelihood.original(solution.coefficients)
            return FittedGeneralised(solution.likelihood.family, coefficients)
        problem = PenalisedLikelihood.of(design, context.jobs)
        family = problem.likelihood.family
        if self.alpha != "auto":
            return FittedGeneralised(family, problem.solve(self.penalty(problem, self.alpha)))
        scores, path = self._family_scores(design, problem, context)
        coefficients = problem.solve(self.penalty(problem, scores.alpha))
        return FittedFamilyPath(family, coefficients, self, scores, path)

    def _family_scores(
        self, design: Design, problem: PenalisedLikelihood, context: Context
    ) -> tuple[PathScores, Floats | None]:
        """Cross-validate the alphas. If a core is spare, also return the path on all the rows.

        With more terms than rows, the end of a lasso's path is the slowest part and only fits
        noise. The folds then advance a stage at a time, and stop once their loss is clearly rising.
        """
        alphas, family = self._alphas(self.family_range(problem)), problem.likelihood.family
        may_stop = problem.is_wide and self.penalty(problem, 1.0).l1 and not self.alphas
        stage = _STAGE if may_stop else len(alphas)
        folds = context.inner_folds(design.rows, self.folds)
        sizes = np.empty(len(folds))

        def deviances(number: int) -> Iterator[Floats]:
            train, test = design.origin.split(folds[number].train, folds[number].test)
            sizes[number] = test.row_weights.sum()
            for path in self.family_path(train, alphas, stage):
                yield total_deviances(test, family, path)

        walks = [deviances(number) for number in range(len(folds))]
        if len(folds) % context.jobs:
            walks.append(self.family_path(design, alphas, stage))

        def walked(walk: Iterator[Floats]) -> Floats:
            # Exhausting the generator frees its matrix.
            return next(walk) if may_stop else np.concatenate(list(walk))

        stages = []
        while True:
            stages.append(list(in_threads(walked, walks, context.jobs)))
            so_far = [np.concatenate(parts) for parts in zip(*stages, strict=True)]
            sums, own = np.array(so_far[: len(folds)]), so_far[len(folds) :]
            scores = PathScores.of(alphas[: sums.shape[1]], sums, sizes, self.one_standard_error)
            if len(scores.alphas) == len(alphas) or scores.is_clearly_rising:
                return scores, own[0] if own else None


def _squared_errors(test: Design, path: Floats) -> Floats:
    """Return the test rows' weighted sum of squared errors, for each row of coefficients."""
    sums, slopes = np.zeros(len(path)), np.ascontiguousarray(path[:, 1:].T)
    weights = test.row_weights
    for rows, products in test.products(slopes):
        sums += weights[rows] @ (products + path[:, 0] - test.y[rows, None]) ** 2
    return sums


@dataclass(frozen=True)
class FittedPath(FittedLinear):
    model: Penalised
    scores: PathScores

    def describe(self, design: Design, context: Context) -> Output:
        scaled, scores = standardised(design), self.scores
        rmse = np.sqrt(scores.losses)
        shown = replace(
            scores, losses=rmse, std_errors=scores.std_errors / np.where(rmse > 0, 2 * rmse, 1)
        )
        names, path = [term.name for term in design.terms], self.model.path(scaled, scores.alphas)
        slopes = PathSlopes(names, path / scaled.scales, scaled.scales, self.coefficients[1:])
        own = described_path(self.model, "rmse", shown, slopes, self.model.alpha_units)
        return super().describe(design, context) | own


@dataclass(frozen=True)
class FittedFamilyPath(FittedGeneralised):
    model: Penalised
    scores: PathScores
    path: Floats | None
    """The coefficients on all the training rows at each alpha, if already computed."""

    def describe(self, design: Design, context: Context) -> Output:
        target, scores, names = design.target, self.scores, [term.name for term in design.terms]
        ratio = target.deviance_per_loss
        scores = replace(scores, losses=scores.losses / ratio, std_errors=scores.std_errors / ratio)
        if labels := target.output_labels:
            names = [f"{name} ({label})" for label in labels for name in names]
        path = self.path
        if path is None:
            path = next(self.model.family_path(design, scores.alphas, len(scores.alphas)))
        scales = np.tile(term_spreads(design), path.shape[1])
        path = path[..., 1:].reshape(len(path), -1)
        slopes = PathSlopes(names, path, scales, self.coefficients[:, 1:])
        own = described_path(self.model, target.main_metric, scores, slopes)
        return super().describe(design, context) | own
