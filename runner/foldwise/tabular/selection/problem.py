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
    """Gives the errors of subsets, and their ranks: how many independent terms each has."""

    @property
    def subset_seconds(self) -> float | None:
        """About how long one subset takes, or None if a kernel scores whole trees of them."""

    def errors(self, subsets: Sequence[Subset]) -> tuple[Floats, Integers]: ...

    def moves(
        self, subset: Subset, moves: Sequence[Move], context: Context
    ) -> tuple[Floats, Integers]:
        """The same for one subset after each of the moves in turn."""


class Outcome(NamedTuple):
    """Of a branch and bound."""

    subsets: set[Subset]
    """The best that were found, overall and of some sizes."""
    nodes: int
    finished: bool


@dataclass(frozen=True)
class SubsetProblem:
    design: Design
    space: SearchSpace
    criterion: Criterion
    formula: ScoreFormula
    scorer: Scorer
    in_sample: Scorer
    """Gives the RSS or deviance on all of the design's rows."""
    output: Output = field(default_factory=Output)
    rescorer: Scorer | None = None
    """Scores the finalists again, if `scorer` may have lost digits."""
    error_name: str = "rss"
    """What `in_sample` gives."""

    @property
    def label(self) -> str:
        """The criterion's name in a sentence."""
        metric = self.design.target.loss_metric
        return f"CV {metric.label}" if self.criterion == "cv" else LABELS[self.criterion]

    def scores(self, subsets: Sequence[Subset], scorer: Scorer | None = None) -> Floats:
        """The criterion of each subset, where lower is better."""
        return self.formula.scores(*(scorer or self.scorer).errors(subsets))

    def names(self, subset: Subset) -> list[str]:
        """The names of a subset's features."""
        return [self.design.features[feature] for feature in subset]

    def ranked(self, scores: Mapping[Subset, float]) -> list[Subset]:
        """Best first. Ties go to the smaller subset, and then to the earlier features."""
        tiers, limit = {}, -np.inf
        for subset in sorted(scores, key=scores.__getitem__):
            if scores[subset] > limit:
                limit = scores[subset] + self.formula.margin(scores[subset])
            tiers[subset] = limit, len(subset), subset
        return sorted(tiers, key=tiers.__getitem__)

    def conclude(self, scores: Mapping[Subset, float], how: str, output: Output) -> Selected:
        """Choose among the finalists. `how` says what the chosen one is the best of."""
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
