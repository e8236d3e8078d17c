"""Scoring subsets for any model, by fitting the model to each one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from foldwise.core.arrays import Arrays, Floats, Integers, concatenated
from foldwise.core.context import Context
from foldwise.core.errors import FitError
from foldwise.core.lazy import np
from foldwise.core.results import Output
from foldwise.core.wording import listed
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.subdesigns import term_positions, with_terms
from foldwise.tabular.models.base import FittedModel, TabularModel
from foldwise.tabular.models.mean import Mean
from foldwise.tabular.prediction.unseen import estimates
from foldwise.tabular.selection.space import Move, Subset, toggled

NOMINAL_FIT_SECONDS = 0.01
"""The assumed time of one fit. It only sets how many subsets go in one piece of work, so it is a
constant: the pieces must be the same on every machine."""


@dataclass(frozen=True)
class RefitScorer:
    """Scores a subset by the target's loss on test rows, after fitting `model` to the training
    rows."""

    model: TabularModel
    features: tuple[str, ...]
    pairs: list[tuple[Design, Design]]
    """The training and test design of each fold."""
    divisor: float
    """The summed loss is divided by this. The total test weight makes it a mean."""
    context: Context

    @classmethod
    def of(
        cls,
        model: TabularModel,
        design: Design,
        pairs: list[tuple[Design, Design]],
        context: Context,
    ) -> tuple[RefitScorer, Output]:
        """Build the scorer of the mean loss over the inner folds `pairs` of `design`.

        The model may first tune a setting on all features, as ridge does. The output reports
        that.
        """
        # A fresh context, so that these fits write no checkpoints and use one core.
        quiet = Context(context.seed, splitter=context.splitter)
        model, output = model.tuned_for_selection(design, quiet)
        weight = float(sum(test.row_weights.sum() for _, test in pairs))
        return cls(model, design.features, pairs, weight, quiet), output

    def in_sample(self, design: Design) -> RefitScorer:
        """The scorer that fits to all the rows of `design`, and gives its mean loss on them."""
        return replace(self, pairs=[(design, design)], divisor=float(design.row_weights.sum()))

    def fit(self, design: Design) -> tuple[FittedModel, int]:
        """Fit one subset's design. Also return its rank, or 0 if that is not known."""
        return (self.model if design.terms else Mean()).fit(design, self.context), 0

    @property
    def subset_seconds(self) -> float:
        return len(self.pairs) * NOMINAL_FIT_SECONDS

    def errors(self, subsets: Sequence[Subset]) -> tuple[Floats, Integers]:
        """Each subset's summed loss divided by `divisor`, and the rank that `fit` reports."""
        errors, ranks = np.zeros(len(subsets)), np.zeros(len(subsets), np.intp)
        for i, subset in enumerate(subsets):
            names = [self.features[feature] for feature in subset]
            for train, test in self.pairs:
                positions = term_positions(train, names)
                fitted, ranks[i] = self.fit(with_terms(train, positions))
                found = test.exposed(estimates(fitted, test.encoded.with_terms(positions)))
                errors[i] += (
                    test.weighted(test.target.row_losses(test.y, found)).sum() / self.divisor
                )
            if not np.isfinite(errors[i]):
                raise FitError(
                    f"model={self.model.name} gave predictions that are not finite with the "
                    f"features {listed(names)}. Check its settings, or select with another model."
                )
        return errors, ranks

    def moves(
        self, subset: Subset, moves: Sequence[Move], context: Context
    ) -> tuple[Floats, Integers]:
        """Like `errors`, for `subset` after each of `moves`, with the fits run in parallel."""
        moved = [toggled(subset, move) for move in moves]
        results = concatenated(list(context.map("subset", RefitScorer._refit, self, moved)))
        return results["errors"], results["ranks"]

    def _refit(self, subset: Subset) -> Arrays:
        return dict(zip(("errors", "ranks"), self.errors([subset]), strict=True))
