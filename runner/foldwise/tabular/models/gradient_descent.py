"""A linear model by batch, stochastic or mini-batch gradient descent."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from foldwise.config.building import FrozenMap
from foldwise.config.settings import Count, Positive
from foldwise.core.arrays import Floats
from foldwise.core.context import Context
from foldwise.core.errors import FitError
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import counted
from foldwise.tabular.design.base import Design
from foldwise.tabular.glm.descent import DevianceObjective
from foldwise.tabular.glm.fitted import FittedGeneralised
from foldwise.tabular.linear.descent import SquaresObjective
from foldwise.tabular.models.base import FamilyModel, FittedLinear, FittedModel
from foldwise.tabular.planning.shape import Shape

_BLOWN_UP = 1e6
"""Stochastic descent has diverged once the loss is this many times its starting value."""
_WINDOW = 3
"""How many epochs the adaptive schedule first averages, and how many it adds at each halving."""
_REMEMBERED_EPOCHS = 10
"""How many recent losses and short steps the Barzilai-Borwein method looks back over."""


class DescentObjective(Protocol):
    """A loss in the standardised coefficients."""

    @property
    def start(self) -> Floats: ...

    @property
    def exact(self) -> Floats:
        """The minimum to which descent from `start` tends."""

    @property
    def least(self) -> float:
        """The loss at that minimum."""

    def evaluate(self, b: Floats) -> tuple[float, Floats]:
        """The loss and its gradient."""

    def curvatures(self, with_rows: bool) -> tuple[float, float]:
        """The largest curvature of the loss: over all the rows and, if asked, on any one row."""

    def small_batches(self, size: int, seed: int) -> Callable[[Floats, float], None]:
        """Return a function that updates the coefficients in place for one epoch, given a step."""

    def fitted(self, b: Floats) -> FittedLinear | FittedGeneralised: ...


class GradientDescent(FamilyModel):
    """A linear model on standardised terms, by following the gradient from zero."""

    name = "gradient_descent"
    is_quick = True
    meaning = "a weighted sum of the features, fitted step by step"
    default_space = FrozenMap({"epochs": "tag(log, interval(1, 1000))"})
    batch_size: Count | Literal["all"] = "all"
    """Rows per step: `all` is batch descent, 1 stochastic, and a number between mini-batch."""
    step: Positive | Literal["auto"] = "auto"
    """The first step size. `auto` takes one that cannot diverge on the training rows."""
    schedule: Literal["auto", "constant", "inverse", "inverse_sqrt", "adaptive"] = "auto"
    """How the step shrinks. `adaptive` halves it whenever the loss stops falling from one run of
    epochs to the next. `auto` is that for small batches. For batch descent it is `constant` for
    numbers, and for classes and families it takes Barzilai and Borwein's steps."""
    decay: Positive = 0.01
    """The two inverse schedules divide the step by `1 + decay * epoch`, or by its root."""
    epochs: Count = 10_000
    """The most passes over the rows. For classes and families, running out of them is an error."""
    tolerance: Positive | None = None
    """Stop when the training R² is this close to that of the exact solution: by default 1e-10
    for batch descent, and else 1e-5. For classes and families, R² is of the deviance."""

    def memory(self, shape: Shape) -> float:
        if not shape.is_least_squares:
            return shape.irls_bytes
        return shape.design_bytes + (0 if shape.is_sparse else shape.gram_bytes)

    def fit(self, design: Design, context: Context) -> FittedModel:
        is_family = not design.target.is_least_squares
        objective: DescentObjective = (
            DevianceObjective(design) if is_family else SquaresObjective(design)
        )
        size = len(design.y) if self.batch_size == "all" else min(self.batch_size, len(design.y))
        is_batch = size == len(design.y)
        safe = _safe_step(objective, len(design.y), size)
        first = safe if self.step == "auto" else self.step
        b, exact, least = objective.start.copy(), objective.exact, objective.least
        start = objective.evaluate(b)[0]
        losses, distances, steps = [start], [np.linalg.norm(b - exact)], [np.nan]
        goal = least + (self.tolerance or (1e-10 if is_batch else 1e-5)) * start
        is_spectral = is_batch and is_family and self.schedule == "auto"
        if is_spectral:
            epochs = _spectral_epochs(objective, b, first)
        else:
            advance = None if is_batch else objective.small_batches(size, context.seed)
            epochs = _scheduled_epochs(objective, b, self._steps(first, losses), advance)
        while len(losses) <= self.epochs and losses[-1] > goal:
            with np.errstate(over="ignore", invalid="ignore"):
                step, loss = next(epochs)
            # In batch descent the loss can rise only if the step is too long.
            must_fall = is_batch and not is_spectral
            if not loss <= (losses[-1] + 1e-12 * start if must_fall else _BLOWN_UP * start):
                raise _diverged(len(losses), first, safe)
            losses.append(loss)
            distances.append(np.linalg.norm(b - exact))
            steps.append(step)
        if losses[-1] > 2 * start and first > safe:
            raise _diverged(len(losses) - 1, first, safe)
        history = np.array([losses, distances, steps])
        shortfall = (losses[-1] - least) / start if losses[-1] > goal else 0
        if is_family and shortfall:
            fix = Fix.setting("model", "glm")
            raise FitError(
                f"model=gradient_descent did not converge in {counted(self.epochs, 'epoch')}, so "
                f"it has no score: its training R² is {shortfall:.2g} below the exact solution's. "
                f"Raise model.epochs or model.tolerance, or use {fix}.",
                fix,
            )
        fitted, trace = objective.fitted(b), _Trace(history, shortfall)
        if isinstance(fitted, FittedGeneralised):
            return FittedFamilyDescent(fitted.family, fitted.coefficients, trace)
        return FittedDescent(fitted.coefficients, trace)

    def _steps(self, first: float, losses: list[float]) -> Iterator[float]:
        """The step of each epoch in turn. `losses` grows as they are taken."""
        if self.schedule in ("auto", "adaptive"):  # The loss of batch descent never stalls.
            return _halving(first, losses)
        power = {"constant": 0, "inverse": 1, "inverse_sqrt": 0.5}[self.schedule]
        return (first / (1 + self.decay * epoch) ** power for epoch in range(self.epochs))


def _scheduled_epochs(
    objective: DescentObjective,
    b: Floats,
    steps: Iterator[float],
    advance: Callable[[Floats, float], None] | None,
) -> Iterator[tuple[float, float]]:
    """Update `b` for each epoch, by the full gradient or `advance`. Yields the step and loss."""
    gradient = objective.evaluate(b)[1]
    for step in steps:
        if advance:
            advance(b, step)
        else:
            b -= step * gradient
        loss, gradient = objective.evaluate(b)
        yield step, loss


def _spectral_epochs(
    objective: DescentObjective, b: Floats, step: float
) -> Iterator[tuple[float, float]]:
    """Update `b` for each epoch with the steps of Barzilai and Borwein (1988).

    A deviance flattens toward its minimum, so that a constant step would crawl. The loss may rise
    for a while, but never above its recent values.
    """
    loss, gradient = objective.evaluate(b)
    recent, shorts = deque([loss], _REMEMBERED_EPOCHS), deque[float]([], _REMEMBERED_EPOCHS)
    while True:
        move = -step * gradient
        loss, after = objective.evaluate(b + move)
        if not loss <= max(recent):
            step /= 2
            continue
        b += move
        recent.append(loss)
        yield step, loss
        change, gradient = after - gradient, after
        if (curvature := float(move @ change)) > 0:
            # Short steps clear the way for a long one (ABBmin, of Frassoldati et al., 2008).
            long = float(move @ move) / curvature
            shorts.append(curvature / float(change @ change))
            step = long if shorts[-1] > 0.8 * long else min(shorts)


def _halving(step: float, losses: list[float]) -> Iterator[float]:
    """Yield steps that halve when the mean loss stalls. Smaller steps get a longer window."""
    window, before = _WINDOW, np.inf
    while True:
        yield from [step] * window
        mean = sum(losses[-window:]) / window
        if mean >= before:
            step, window, mean = step / 2, window + _WINDOW, np.inf
        before = mean


def _safe_step(objective: DescentObjective, count: int, size: int) -> float:
    """Return one over a batch's expected curvature, which lies between all rows' and one row's."""
    curvature, of_one_row = objective.curvatures(size < count)
    if size < count:
        curvature += (count - size) / (size * (count - 1)) * (of_one_row - curvature)
    return 1 / (curvature or 1)


def _diverged(epoch: int, step: float, safe: float) -> FitError:
    fix = Fix.setting("model.step", "auto")
    return FitError(
        f"Gradient descent diverged in epoch {epoch:,} with model.step={step:g}. Set "
        f"{fix}, which is {safe:.3g} here, or a step below that.",
        fix,
    )


@dataclass(frozen=True)
class _Trace:
    history: Floats
    """The loss, the distance from the exact solution and the step, by epoch from 0."""
    shortfall: float
    """How far the training R² is from the exact solution's, if the epochs ran out."""

    def describe(self) -> Output:
        losses, distances, steps = self.history
        table = {"epoch": np.arange(len(losses)), "loss": losses, "distance": distances}
        epochs = counted(len(losses) - 1, "epoch")
        summary = f"{epochs}, ending {distances[-1]:.3g} from the exact standardised slopes"
        finding = AggregateFinding(
            "not_converged",
            "Gradient descent ran out after {epochs:epoch}, with a training R² {shortfall:.2g} "
            "below the exact solution's. Raise model.epochs, or set {fix}.",
            fix=Fix.setting("model.step", "auto") + Fix.setting("model.schedule", "auto"),
            epochs=len(losses) - 1,
            shortfall=self.shortfall,
        )
        findings: list[Finding] = [finding] if self.shortfall else []
        return Output(
            {"losses": table | {"step": steps}}, findings, {"Descent": aggregate_line(summary)}
        )


@dataclass(frozen=True)
class FittedDescent(FittedLinear):
    trace: _Trace

    def describe(self, design: Design, context: Context) -> Output:
        return super().describe(design, context) | self.trace.describe()


@dataclass(frozen=True)
class FittedFamilyDescent(FittedGeneralised):
    trace: _Trace

    def describe(self, design: Design, context: Context) -> Output:
        return super().describe(design, context) | self.trace.describe()
