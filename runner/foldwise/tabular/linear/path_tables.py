"""The tables, summary and findings of a cross-validated penalty path."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from foldwise.core.arrays import Floats
from foldwise.core.lazy import np
from foldwise.core.messages import AggregateFinding, Finding
from foldwise.core.results import Output, Table, aggregate_line

_DRAWN_TERMS = 30
"""How many terms' paths are stored for the chart."""
_RISING_ALPHAS = 10
"""A path may stop early once its loss has risen at this many alphas in a row."""


class PathSettings(Protocol):
    @property
    def alphas(self) -> tuple[float, ...]: ...
    @property
    def folds(self) -> int: ...
    @property
    def one_standard_error(self) -> bool: ...


@dataclass(frozen=True)
class PathScores:
    """The pooled inner-fold loss and its standard error, for each of some decreasing alphas."""

    alphas: Floats
    losses: Floats
    std_errors: Floats
    chosen: int

    @classmethod
    def of(
        cls, alphas: Floats, sums: Floats, sizes: Floats, one_standard_error: bool
    ) -> PathScores:
        """Pool each fold's summed loss at each alpha. `sizes` are the folds' total test weights."""
        by_fold = sums / sizes[:, None]
        losses = np.average(by_fold, axis=0, weights=sizes)
        with np.errstate(over="ignore", invalid="ignore"):  # A log link can make a loss huge.
            spread = np.average((by_fold - losses) ** 2, axis=0, weights=sizes)
        std_errors, best = np.sqrt(spread / (len(sizes) - 1)), int(losses.argmin())
        slack = std_errors[best] if one_standard_error else 0
        return cls(alphas, losses, std_errors, int(np.argmax(losses <= losses[best] + slack)))

    @property
    def is_clearly_rising(self) -> bool:
        """Whether the loss rose at each of the last alphas, and by a standard error in total."""
        rises = np.diff(self.losses[-_RISING_ALPHAS - 1 :])
        is_steady = np.count_nonzero(rises > 0) == _RISING_ALPHAS
        return bool(is_steady and rises.sum() > self.std_errors[-1])

    @property
    def alpha(self) -> float:
        return float(self.alphas[self.chosen])


class PathSlopes(NamedTuple):
    names: list[str]
    path: Floats
    """Alphas by slopes."""
    scales: Floats
    """The standard deviation of each slope's term."""
    fitted: Floats
    """The saved model's slopes."""


def described_path(
    settings: PathSettings, metric: str, scores: PathScores, slopes: PathSlopes, units: str = ""
) -> Output:
    """Build the path's tables, summary and findings. `scores` are in the units of `metric`.

    `units` is any setting that has to go with the chosen alpha, for it to give the same model.
    """
    table = {
        "alpha": scores.alphas,
        metric: scores.losses,
        "std_error": scores.std_errors,
        "nonzero": np.count_nonzero(slopes.path, axis=1),
        "chosen": np.arange(len(scores.alphas)) == scores.chosen,
    }
    rule = "the best"
    if settings.one_standard_error:
        rule = "the largest within one standard error of the best"
    summary = (
        f"{scores.alpha:.4g}{units}, {rule} of {len(scores.alphas):,} by {settings.folds} "
        f"inner folds; {np.count_nonzero(slopes.fitted):,} of {slopes.fitted.size:,} slopes are "
        "not zero"
    )
    tables = {"penalty_path": table, "path_coefficients": _largest_paths(scores, slopes)}
    return Output(
        tables, _edge_findings(scores, bool(settings.alphas)), {"Alpha": aggregate_line(summary)}
    )


def _largest_paths(scores: PathScores, slopes: PathSlopes) -> Table:
    """The paths of the largest standardised slopes: at the chosen alpha, then at any alpha."""
    path = slopes.path * slopes.scales
    order = np.lexsort([-np.abs(path).max(axis=0), -np.abs(path[scores.chosen])])
    drawn = np.sort(order[:_DRAWN_TERMS])
    return {
        "alpha": np.repeat(scores.alphas, len(drawn)),
        "term": [slopes.names[position] for position in drawn] * len(path),
        "estimate": slopes.path[:, drawn].ravel(),
        "standardised": path[:, drawn].ravel(),
    }


def _edge_findings(scores: PathScores, are_given: bool) -> list[Finding]:
    """Warn if the chosen alpha is at an end of the path where the loss is still falling."""
    losses, chosen = scores.losses, scores.chosen
    if len(losses) < 3 or chosen not in (0, len(losses) - 1):
        return []
    inward = max(len(losses) // 10, 1)
    neighbour = losses[inward if chosen == 0 else -1 - inward]
    if chosen == 0 and not are_given:
        ending = "largest tried, so the model is all but the mean. Try other features or more rows."
    elif not losses[chosen] < 0.995 * neighbour:
        return []
    elif chosen == 0:
        ending = "largest tried, and the error is still falling there. Give larger model.alphas."
    else:
        ending = (
            "smallest tried, and the error is still falling there. Give smaller model.alphas, "
            "or use a model without a penalty."
        )
    template = "The chosen alpha, {alpha:.4g}, is the " + ending
    return [AggregateFinding("alpha_edge", template, alpha=scores.alpha)]
