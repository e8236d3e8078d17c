"""What ridge, lasso and elastic net share: the choice of alpha along a path."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from runner.config.settings import FoldCount, NonNegative, Positive
from runner.core.arrays import Floats
from runner.core.context import Context
from runner.core.cost import Cost
from runner.core.folds import Fold
from runner.core.frozen import frozen
from runner.core.lazy import np
from runner.core.parallel import in_threads
from runner.core.results import Output
from runner.tabular.costs import Shape, together
from runner.tabular.design import Design
from runner.tabular.glm.families import family_of, is_least_squares
from runner.tabular.glm.fitted import FittedGeneralised
from runner.tabular.glm.irls import Penalty
from runner.tabular.glm.likelihood import Likelihood
from runner.tabular.glm.path import PenalisedLikelihood, total_deviances
from runner.tabular.glm.unpenalised import maximum_likelihood
from runner.tabular.linear.least_squares import least_squares
from runner.tabular.linear.path_tables import PathScores, PathSlopes, described_path
from runner.tabular.linear.standardised import StandardisedMoments, standardised
from runner.tabular.models.base import FamilyModel, FittedLinear, FittedModel
from runner.targets.classes import Classes

_PATH_LENGTH = 100


class Penalised(FamilyModel):
    alpha: NonNegative | Literal["auto"] = "auto"
    """The penalty on the standardised terms, as in scikit-learn; `auto` cross-validates it."""
    alphas: tuple[Positive, ...] = ()
    """The values that `auto` tries. By default, 100 that span the whole path."""
    folds: FoldCount = 5
    """How many inner folds score each alpha."""
    one_standard_error: bool = False
    """Whether `auto` takes the largest alpha within one standard error of the best."""

    def cost(self, shape: Shape) -> Cost:
        is_path = self.alpha == "auto"
        if shape.is_least_squares:
            one = self.solving_cost(shape)
        else:
            one = together(super().cost(shape), times=10 if is_path else 1)
        return together(one, times=self.folds + 1 if is_path else 1)

    def solving_cost(self, shape: Shape) -> Cost:
        """Of the path or the slopes for one design, under squared error."""
        return together(shape.passes(5), shape.gram(15 if self.alpha == "auto" else 2))

    def alpha_range(self, scaled: StandardisedMoments) -> tuple[float, float]:
        """An alpha that leaves next to nothing of the slopes, and one that hardly shrinks them."""
        raise NotImplementedError

    def slopes(self, scaled: StandardisedMoments, alpha: float) -> Floats:
        """The standardised slopes at one alpha."""
        raise NotImplementedError

    def path(self, scaled: StandardisedMoments, alphas: Floats) -> Floats:
        """The same for each of some falling alphas, a row each."""
        raise NotImplementedError

    def family_range(self, problem: PenalisedLikelihood) -> tuple[float, float]:
        """As `alpha_range`, for classes or under a family."""
        raise NotImplementedError

    def penalty(self, problem: PenalisedLikelihood, alpha: float) -> Penalty:
        """What an alpha stands for there, with the deviance in place of the squared error."""
        raise NotImplementedError

    def fit(self, design: Design, context: Context) -> FittedModel:
        if not is_least_squares(design.target):
            return self._fit_family(design, context)
        if self.alpha == 0:
            return FittedLinear(least_squares(design).coefficients)
        scaled = standardised(design)
        if self.alpha != "auto":
            return FittedLinear(scaled.coefficients(self.slopes(scaled, self.alpha)))

        def errors(train: Design, test: Design, alphas: Floats) -> Floats:
            own = standardised(train)
            return _squared_errors(test, own.coefficients(self.path(own, alphas)))

        scores = self._cross_validated(design, self.alpha_range(scaled), errors, context)
        return FittedPath(scaled.coefficients(self.slopes(scaled, scores.alpha)), self, scores)

    def family_path(self, problem: PenalisedLikelihood, alphas: Floats) -> Floats:
        """The standardised coefficients of all outputs, a row for each of some falling alphas."""
        return problem.path([self.penalty(problem, alpha) for alpha in alphas.tolist()])

    def drawn_path(
        self, design: Design, problem: PenalisedLikelihood | None, alphas: Floats
    ) -> tuple[Floats, Floats]:
        """The standardised slopes of a design's own path, as alphas by slopes, and their scales."""

        def make() -> tuple[Floats, Floats]:
            own = problem or PenalisedLikelihood.of(design)
            path = own.likelihood.by_output(self.family_path(own, alphas))[..., 1:]
            return path.reshape(len(path), -1), np.tile(own.likelihood.matrix.scales, path.shape[1])

        return design.cached(("path", self), make)

    def _fit_family(self, design: Design, context: Context) -> FittedModel:
        if self.alpha == 0:
            solution = maximum_likelihood(Likelihood.of(design, family_of(design.target)))
            coefficients = solution.likelihood.original(solution.coefficients)
            return FittedGeneralised(solution.likelihood.family, coefficients)
        problem = PenalisedLikelihood.of(design)
        family = problem.likelihood.family
        if self.alpha != "auto":
            return FittedGeneralised(family, problem.solve(self.penalty(problem, self.alpha)))

        def errors(train: Design, test: Design, alphas: Floats) -> Floats:
            own = PenalisedLikelihood.of(train)
            return total_deviances(
                test, family, own.likelihood.original(self.family_path(own, alphas))
            )

        ends, ahead = self.family_range(problem), partial(self.drawn_path, design, problem)
        scores = self._cross_validated(design, ends, errors, context, ahead)
        coefficients = problem.solve(self.penalty(problem, scores.alpha))
        return FittedFamilyPath(family, coefficients, self, scores)

    def _cross_validated(
        self,
        design: Design,
        ends: tuple[float, float],
        errors: Callable[[Design, Design, Floats], Floats],
        context: Context,
        spare_work: Callable[[Floats], object] | None = None,
    ) -> PathScores:
        """`errors` gives the weighted sum over a fold's test rows, for each alpha.

        `spare_work` is given the alphas if a core would else be idle beside the last fold.
        """
        alphas = np.unique(self.alphas or np.geomspace(*ends, _PATH_LENGTH))[::-1]

        def scored(fold: Fold) -> tuple[Floats, float]:
            train, test = design.origin.split(fold.train, fold.test)
            size = float(test.row_weights.sum())
            return errors(train, test, alphas) / size, size

        folds = context.inner_folds(design.rows, self.folds)
        tasks: list[Callable[[], Any]] = [partial(scored, fold) for fold in folds]
        if spare_work and len(folds) % context.jobs:
            tasks.append(partial(spare_work, alphas))
        results = list(in_threads(lambda task: task(), tasks, context.jobs))
        by_fold, sizes = zip(*results[: len(folds)], strict=True)
        losses = np.average(by_fold, axis=0, weights=sizes)
        spread = np.average((np.array(by_fold) - losses) ** 2, axis=0, weights=sizes)
        std_errors, best = np.sqrt(spread / (len(folds) - 1)), int(losses.argmin())
        slack = std_errors[best] if self.one_standard_error else 0
        chosen = int(np.argmax(losses <= losses[best] + slack))
        return PathScores(alphas, losses, std_errors, chosen)


def _squared_errors(test: Design, path: Floats) -> Floats:
    """The weighted sum over the test rows, for each row of coefficients."""
    sums, slopes = np.zeros(len(path)), np.ascontiguousarray(path[:, 1:].T)
    weights = test.row_weights
    for rows, products in test.products(slopes):
        sums += weights[rows] @ (products + path[:, 0] - test.y[rows, None]) ** 2
    return sums


@frozen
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
        slopes = PathSlopes(names, path, scaled.scales, self.coefficients[1:])
        return super().describe(design, context) | described_path(self.model, "rmse", shown, slopes)


@frozen
class FittedFamilyPath(FittedGeneralised):
    model: Penalised
    scores: PathScores

    def describe(self, design: Design, context: Context) -> Output:
        target, scores, names = design.target, self.scores, [term.name for term in design.terms]
        if isinstance(target, Classes):  # The log loss is half the deviance.
            scores = replace(scores, losses=scores.losses / 2, std_errors=scores.std_errors / 2)
            if len(target.labels) > 2:
                names = [f"{name} ({label})" for label in target.labels for name in names]
        path, scales = self.model.drawn_path(design, None, scores.alphas)
        slopes = PathSlopes(names, path, scales, self.coefficients[:, 1:])
        own = described_path(self.model, target.main_metric, scores, slopes)
        return super().describe(design, context) | own
