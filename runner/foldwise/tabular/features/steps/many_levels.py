"""Text columns with many levels, for a model that fits their effects itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from foldwise.config.settings import Columns
from foldwise.core.columns import present
from foldwise.core.lazy import np
from foldwise.core.results import aggregate_line
from foldwise.core.wording import listed
from foldwise.tabular.features.formula import parse_terms
from foldwise.tabular.features.steps.base import FeatureStep, TrainingSet
from foldwise.tabular.features.steps.groups import LevelNumbers
from foldwise.tabular.features.steps.target_means import encoded_columns


class NumberManyLevels(FeatureStep):
    """Numbers the levels of the columns that would otherwise be target-encoded. The model adds this
    step, not `features`."""

    position = 25

    target_encode: Columns = ()
    most_levels: int | None = None
    terms: Columns | None = None

    def fit(self, training: TrainingSet) -> Iterator[LevelNumbers]:
        if training.target.has_objective:
            return  # Effects are fitted under a family, and this target has none.
        products = (own for own in parse_terms(self.terms or ()) if len(own) > 1)
        names = encoded_columns(training, self.target_encode, self.most_levels)
        # A product needs a number, so its factors stay target means.
        factors = present([factor.column for own in products for factor in own], names)
        for name in (name for name in names if name not in factors):
            column = training.levels(name)
            counts = np.bincount(column.codes)
            order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            yield LevelNumbers(name, [column.labels[code] for code in order])

    def summary(self, training: TrainingSet) -> Mapping[str, str]:
        names = [t.column for t in training.transforms if isinstance(t, LevelNumbers)]
        line = f"a random effect for each level of {listed(names)}"
        return {"Features": aggregate_line(line)} if names else {}
