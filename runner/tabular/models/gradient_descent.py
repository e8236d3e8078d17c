"""Least squares by batch, stochastic or mini-batch gradient descent."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from runner.config.building import FrozenMap
from runner.config.settings import Count, Positive
from runner.core.arrays import Floats
from runner.core.context import Context
from runner.core.cost import Cost
from runner.core.errors import FitError
from runner.core.lazy import np
from runner.core.messages import Finding
from runner.core.results import Output
from runner.core.wording import counted
from runner.tabular.costs import Shape, together
from runner.tabular.design import Design
from runner.tabular.linear.least_squares import least_squares
from runner.tabular.linear.ridge_path import largest_eigenvalue, ridge_path
from runner.tabular.linear.spectrum import spectral_norm
from runner.tabular.linear.standardised import (
    StandardisedMoments,
    longest_row,
    standardised,
    standardised_rows,
)
from runner.tabular.models.base import FittedLinear, FittedModel, TabularModel

_BLOWN_UP = 1e6
_WINDOW = 3


class GradientDescent(TabularModel):
    """Least squares on standardised terms, by following the gradient from zero."""

    name = "gradient_descent"
    default_space = FrozenMap({"epochs": "tag(log, interval(1, 1000))"})
    batch_size: Count | Literal["all"] = "all"
    """Rows per step: `all` is batch descent, 1 stochastic, and a number between mini-batch."""
    step: Positive | Literal["auto"] = "auto"
    """The first step size. `auto` takes one that cannot diverge on the training rows."""
    schedule: Literal["auto", "constant", "inverse", "inverse_sqrt", "adaptive"] = "auto"
    """How the step shrinks. `auto` is `constant` for batch descent, and else `adaptive`, which
    halves the step whenever the loss stops falling from one run of epochs to the next."""
    decay: Positive = 0.01
    """The two inverse schedules divide the step by `1 + decay * epoch`, or by its root."""
    epochs: Count = 10_000
    """The most passes over the rows."""
    tolerance: Positive | None = None
    """Stop when the training R² is this close to that of the exact solution: by default 1e-10
    for batch descent, and else 1e-5."""

    def cost(self, shape: Shape) -> Cost:
        if shape.stored < shape.terms:
            return shape.passes(300)
        return together(shape.passes(5 if self.batch_size == "all" else 500), shape.gram(2))

    def fit(self, design: Design, context: Context) -> FittedModel:
        scaled = standardised(design)
        size = len(design.y) if self.batch_size == "all" else min(self.batch_size, len(design.y))
        is_batch = size == len(design.y)
        safe = _safe_step(design, size)
        first = safe if self.step == "auto" else self.step
        advance = None if is_batch else _small_batches(design, size, context.seed)
        exact = _shortest_solution(design)
        start, least = scaled.variance / 2, max(scaled.variance - float(scaled.c @ exact), 0) / 2
        b, gradient = np.zeros(len(exact)), -scaled.c
        losses, distances, steps = [start], [np.linalg.norm(exact)], [np.nan]
        goal = least + (self.tolerance or (1e-10 if is_batch else 1e-5)) * start
        schedule = self._steps(first, losses)
        while len(losses) <= self.epochs and losses[-1] > goal:
            step = next(schedule)
            with np.errstate(over="ignore", invalid="ignore"):
                if advance:
                    advance(b, step)
                else:
                    b -= step * gradient
                # The gradient over all the rows follows from their moments, at no cost per row.
                gradient = scaled.correlations @ b - scaled.c
                loss = least + max(float((b - exact) @ gradient), 0) / 2
            # With all the rows at once, only a step that is too long can raise the loss.
            if not loss <= (losses[-1] + 1e-12 * start if is_batch else _BLOWN_UP * start):
                raise _diverged(len(losses), first, safe)
            losses.append(loss)
            distances.append(np.linalg.norm(b - exact))
            steps.append(step)
        if losses[-1] > 2 * start and first > safe:
            raise _diverged(len(losses) - 1, first, safe)
        history = np.array([losses, distances, steps])
        shortfall = (losses[-1] - least) / start if losses[-1] > goal else 0
        return FittedDescent(scaled.coefficients(b), history, shortfall)

    def _steps(self, first: float, losses: list[float]) -> Iterator[float]:
        """The step of each epoch in turn. `losses` grows as they are taken."""
        if self.schedule in ("auto", "adaptive"):  # The loss of batch descent never stalls.
            return _halving(first, losses)
        power = {"constant": 0, "inverse": 1, "inverse_sqrt": 0.5}[self.schedule]
        return (first / (1 + self.decay * epoch) ** power for epoch in range(self.epochs))


def _halving(step: float, losses: list[float]) -> Iterator[float]:
    """A smaller step makes slower progress, so it is judged over a longer run of epochs."""
    window, before = _WINDOW, np.inf
    while True:
        yield from [step] * window
        mean = sum(losses[-window:]) / window
        if mean >= before:
            step, window, mean = step / 2, window + _WINDOW, np.inf
        before = mean


def _safe_step(design: Design, size: int) -> float:
    """One over the expected curvature of a batch, which lies between all rows' and one row's."""
    count = len(design.y)
    curvature = design.cached("curvature", lambda: _curvature(standardised(design)))
    if size < count:
        share = (count - size) / (size * (count - 1))
        curvature += share * (longest_row(design) - curvature)
    return 1 / (curvature or 1)


def _curvature(scaled: StandardisedMoments) -> float:
    if scaled.by_rows:
        return largest_eigenvalue(scaled.by_rows, len(scaled.c))
    return spectral_norm(scaled.C)


def _shortest_solution(design: Design) -> Floats:
    """The standardised least-squares slopes of least length, to which descent from zero tends."""
    if (scaled := standardised(design)).by_rows:
        return np.asarray(ridge_path(scaled.correlations, scaled.c, np.zeros(1))[0])
    solution, scales = least_squares(design), scaled.scales
    b = solution.coefficients[1:] * scales
    free = np.linalg.qr(solution.dependencies[1:] * scales[:, None])[0]
    return np.asarray(b - free @ (free.T @ b))


def _small_batches(design: Design, size: int, seed: int) -> Callable[[Floats, float], None]:
    from runner.tabular.kernels.gradient_steps import epoch

    count, random = len(design.y), np.random.default_rng(seed)
    X, centre = standardised_rows(design)
    rows = X.indptr, X.indices, X.data, centre
    y, weights = design.y - design.moments.means[-1], design.row_weights / design.row_weights.mean()

    def advance(b: Floats, step: float) -> None:
        epoch(*rows, y, weights, random.permutation(count), size, step, b)

    return advance


def _diverged(epoch: int, step: float, safe: float) -> FitError:
    return FitError(
        f"Gradient descent diverged in epoch {epoch:,} with model.step={step:g}. Set "
        f"model.step=auto, which is {safe:.3g} here, or a step below that."
    )


@dataclass(frozen=True)
class FittedDescent(FittedLinear):
    history: Floats
    """The loss, the distance from the exact solution and the step, by epoch from 0."""
    shortfall: float
    """How far the training R² is from the exact solution's, if the epochs ran out."""

    def describe(self, design: Design, context: Context) -> Output:
        losses, distances, steps = self.history
        table = {"epoch": np.arange(len(losses)), "loss": losses, "distance": distances}
        epochs = counted(len(losses) - 1, "epoch")
        summary = f"{epochs}, ending {distances[-1]:.3g} from the exact standardised slopes"
        finding = Finding(
            "not_converged",
            "Gradient descent ran out after {epochs:epoch}, with a training R² {shortfall:.2g} "
            "below the exact solution's. Raise model.epochs, or set model.step and model.schedule "
            "to auto.",
            epochs=len(losses) - 1,
            shortfall=self.shortfall,
        )
        findings = [finding] if self.shortfall else []
        own = Output({"losses": table | {"step": steps}}, findings, {"Descent": summary})
        return super().describe(design, context) | own
