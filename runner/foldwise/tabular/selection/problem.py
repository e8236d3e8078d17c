"""One search on one training set: how its subsets are scored, and how its result is reported."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from foldwise.core.arrays import Floats, Integers
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.results import Output, aggregate_line
from foldwise.core.wording import listed
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import term_positions
from foldwise.tabular.selection.base import Selected
from foldwise.tabular.selection.criteria import LABELS, Criterion, ScoreFormula, criterion_values
from foldwise.tabular.selection.space import Move, SearchSpace, Subset

TOP_COUNT = 100
"""How many of the best subsets are kept for subsets.csv."""


class Scorer(Protocol):
    """Computes the errors of subsets of features on one training set. Lower is better."""

    @property
    def subset_seconds(self) -> float | None:
        """The estimated seconds per subset, or None for the Gram scorer, which has a compiled
        kernel."""

    def errors(self, subsets: Sequence[Subset]) -> tuple[Floats, Integers]:
        """The error of each of `subsets`, and its rank: its number of independent coefficients.

        Only in-sample criteria read the ranks, so a cross-validating scorer may return zeros.
        """

    def moves(
        self, subset: Subset, moves: Sequence[Move], context: Context
    ) -> tuple[Floats, Integers]:
        """Like `errors`, for `subset` after each of `moves`. `context` may run them in parallel."""


class Outcome(NamedTuple):
    """The result of a branch and bound."""

    subsets: set[Subset]
    """The best subsets found, overall and for some sizes."""
    nodes: int
    """How many nodes were visited."""
    finished: bool
    """Whether the whole tree was searched, which proves the result."""


@dataclass(frozen=True)
class SubsetProblem:
    """All that a search needs on one training set: the allowed subsets, and how to score them."""

    design: Design
    space: SearchSpace
    criterion: Criterion
    formula: ScoreFormula
    scorer: Scorer
    """Gives the errors that `formula` turns into the criterion."""
    in_sample: Scorer
    """Gives the training error on all of the design's rows, which subsets.csv reports."""
    output: Output = field(default_factory=Output)
    """Findings and summary lines from setting up the scorers."""
    rescorer: Scorer | None = None
    """Rescores the finalists more accurately, if `scorer` may suffer from rounding."""
    error_name: str = "rss"
    """The column of subsets.csv that holds the error from `in_sample`."""
    has_bounds: bool = True
    """False if the scoring's branch and bound cannot work with `scorer`."""
    is_precise: bool = True
    """False if rounding may make `scorer` misjudge a subset, so that no search is a proof."""

    @property
    def label(self) -> str:
        """The criterion's name, as it is written in a sentence."""
        metric = self.design.target.loss_metric
        return f"CV {metric.label}" if self.criterion == "cv" else LABELS[self.criterion]

    def scores(self, subsets: Sequence[Subset], scorer: Scorer | None = None) -> Floats:
        """The criterion of each subset, where lower is better."""
        return self.formula.scores(*(scorer or self.scorer).errors(subsets))

    def names(self, subset: Subset) -> list[str]:
        """The names of a subset's features."""
        return [self.design.features[feature] for feature in subset]

    def ranked(self, scores: Mapping[Subset, float]) -> list[Subset]:
        """Sort subsets best first. Ties go to the smaller subset, and then to the earlier
        features."""
        tiers, limit = {}, -np.inf
        for subset in sorted(scores, key=scores.__getitem__):
            if scores[subset] > limit:
                limit = scores[subset] + self.formula.margin(scores[subset])
            tiers[subset] = limit, len(subset), subset
        return sorted(tiers, key=tiers.__getitem__)

    def conclude(self, scores: Mapping[Subset, float], how: str, output: Output) -> Selected:
        """Choose the best of the finalists in `scores`, and build subsets.csv and the summary.

        `how` says how it was chosen, such as "the best of all 1,024 subsets". `output` holds the
        search's own tables.
        """
        if self.rescorer is not None:
            again = self.scores(list(scores), self.rescorer)
            scores = dict(zip(scores, again.tolist(), strict=True))
        ranked = self.ranked(scores)
        values = criterion_values(self.criterion, np.array([scores[subset] for subset in ranked]))
        table = {
            "rank": np.arange(1, len(ranked) + 1),
            "size": [len(subset) for subset in ranked],
            "terms": [sum(self.space.widths[f] for f in subset) for subset in ranked],
            "score": values,
            self.error_name: np.maximum(self.in_sample.errors(ranked)[0], 0),
            "features": ["|".join(self.names(subset)) for subset in ranked],
            "chosen": np.arange(len(ranked)) == 0,
        }
        chosen, count = self.names(ranked[0]), len(self.design.features)
        summary = {
            "Selected": aggregate_line(
                f"{len(chosen):,} of {count:,} features: {listed(chosen, 20) or 'none'}"
            ),
            "Search score": aggregate_line(
                f"{self.label} {values[0]:.6g} on the fitted scale, {how}. "
                "It is optimistic, since the same rows chose the subset."
            ),
        }
        own = Output({"subsets": table}, list(self.space.findings), summary)
        return Selected(term_positions(self.design, chosen), own | self.output | output)
