"""A tabular model as a forecaster: the tabular task, run on the table of lags."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

from foldwise.config.limits import Limits
from foldwise.core.arrays import Arrays, Floats, Integers, Rows
from foldwise.core.columns import present
from foldwise.core.context import Context
from foldwise.core.errors import InputError
from foldwise.core.folds import Fold
from foldwise.core.lazy import np, pd
from foldwise.core.results import Output, State
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import Dataset
from foldwise.forecasting.lags import LIMIT, Cases, LagTable
from foldwise.forecasting.models.base import Fit, Forecaster
from foldwise.forecasting.panel import Panel
from foldwise.tabular.explain.stability import stability
from foldwise.tabular.features.encoder import Encoder
from foldwise.tabular.pipeline import TabularPipeline
from foldwise.tabular.prediction.decision import DecisionRule
from foldwise.tabular.recipe import TabularRecipe
from foldwise.tabular.saved import SavedTabular
from foldwise.targets.base import Target
from foldwise.task import Evaluation

_TARGET = "scaled change"
_FEWEST_CASES = 10
_CASES_AT_ONCE = 30_000


class TooShortError(InputError):
    """The series have too little history to learn from their lags."""


@dataclass(frozen=True)
class LagRegression(Forecaster):
    """One model for every series and every horizon, which corrects a rough forecast."""

    name = "lag_regression"

    lags: int
    seasons: list[int]
    logged: list[str]
    model: SavedTabular
    pipeline: TabularPipeline | None = field(default=None, repr=False)
    """What `model` came from, until it is stored."""

    @classmethod
    def fit(
        cls, recipe: TabularRecipe, lags: int, panel: Panel, limits: Limits, context: Context
    ) -> Fit:
        """Fit and forecast together, since both need the same table of lags."""
        from foldwise.tabular.task import TabularTask

        cases = Cases.past(panel)
        if len(cases.series) < _FEWEST_CASES or len(np.unique(cases.periods)) < 3:
            raise TooShortError(
                f"A history of {panel.length} periods is too short for model={recipe.model.title} "
                "to learn from its lags. Use the default model, fewer folds or more data."
            )
        table = LagTable(panel, lags, panel.seasons, _positive_columns(panel))
        features, rough = table.rows(cases)
        changes = table.outcomes(cases) - rough
        frame = _frame(features | {_TARGET: np.clip(changes, -LIMIT, LIMIT)}, panel, cases)
        recipe = _suited(recipe, panel)
        data = Cleaned(frame, Dataset(target=_TARGET, target_kind="number"))
        recipe.model.check_data(data)
        task = TabularTask(data, recipe.target_of(data), limits, tuple(panel.labels))
        context = replace(context, splitter=partial(_later_folds, cases.periods))
        pipeline = cast(TabularPipeline, task.fit(recipe, np.arange(len(frame)), context))
        fitted = cls(lags, panel.seasons, list(table.logged), _for_new_rows(pipeline), pipeline)
        return Fit(fitted, fitted._forecast(table))

    def forecast(self, panel: Panel) -> Floats:
        return self._forecast(LagTable(panel, self.lags, self.seasons, self.logged))

    def _forecast(self, table: LagTable) -> Floats:
        panel = table.panel
        coming, parts = Cases.coming(panel), []
        for start in range(0, len(coming.series), _CASES_AT_ONCE):
            cases = Cases(*(column[start : start + _CASES_AT_ONCE] for column in coming))
            features, rough = table.rows(cases)
            columns, _ = self.model.predict(_frame(features, panel, cases), 0.95)
            parts.append(rough + columns["predicted"])
        return table.scaling.invert(np.concatenate(parts).reshape(-1, panel.horizon))

    @property
    def nbytes(self) -> int:
        return 3 * self.pipeline.design.nbytes if self.pipeline else 0

    @property
    def chosen(self) -> tuple[str, ...]:
        return self.pipeline.design.features if self.pipeline and self.pipeline.selected else ()

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        """The model's own description is left out: its tests assume rows that do not overlap."""
        assert self.pipeline is not None
        if (selected := self.pipeline.selected) is None:
            return Output()
        offered = self.pipeline.encoding.design.features
        return selected.output | stability(offered, self.chosen, evaluation.fold_diagnostics)

    def state(self) -> State:
        assert self.pipeline is not None
        rows, target = self.pipeline.design.rows, self.pipeline.target
        return {
            "kind": self.name,
            "lags": self.lags,
            "seasons": self.seasons,
            "logged": self.logged,
            "target": target.state(),
            "model": self.pipeline.state(
                Evaluation([], rows[:0], {"predicted": np.empty(0)}, {}, [], rows)
            ),
        }

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> LagRegression:
        model = SavedTabular.restore(fields["model"], Target.restore(fields["target"]), trust)
        return cls(
            fields["lags"], fields["seasons"], fields["logged"], replace(model, intervals=None)
        )


def _for_new_rows(pipeline: TabularPipeline) -> SavedTabular:
    """The pipeline as it will be once stored, without the cost of storing it in every fold."""
    builder, training = pipeline.builder, pipeline.encoding.training
    first = [transform for step in builder.steps for transform in step.for_new_rows(training)]
    encoder = Encoder.of(list(builder.inputs), [*first, *training.transforms])
    return SavedTabular(
        sources=builder.columns,
        encoder=encoder,
        positions=np.flatnonzero([term in pipeline.design.terms for term in encoder.terms]),
        ranges={},
        target=pipeline.target,
        rule=DecisionRule(),
        target_transform="none",
        model=pipeline.fitted,
        log_shift=0,
        intervals=None,
        background=None,
        ceiling=None,
    )


def _positive_columns(panel: Panel) -> list[str]:
    """The other columns that have always been above zero. Their changes are taken as ratios."""
    columns = (panel.known | panel.lagged).items()
    numbers = {name: own[:, : panel.length] for name, own in columns if own.dtype != object}
    return [name for name, own in numbers.items() if not (own <= 0).any()]


def _frame(features: Arrays, panel: Panel, cases: Cases) -> pd.DataFrame:
    """The table of lags. The group columns are features only if the config names them."""
    labels = {name: column[cases.series] for name, column in panel.labels.items()}
    frame = pd.DataFrame(labels | features, copy=False)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _suited(recipe: TabularRecipe, panel: Panel) -> TabularRecipe:
    """Read the calendar terms as levels."""
    features, parts = recipe.features, set(panel.calendar.date_parts)
    if features.included is not None:
        parts = present(features.included, parts)
    levels = *features.categorical, *sorted(parts - present(features.drop, parts))
    return replace(recipe, features=replace(features, categorical=levels))


def _later_folds(periods: Integers, rows: Rows, count: int) -> list[Fold]:
    """Inner folds of the table of lags. Each tests on later outcomes than it trains on."""
    own = periods[rows]
    edges = np.quantile(own, np.linspace(0.5, 1, count + 1)[:-1], method="lower")
    edges = np.unique(np.append(np.minimum(edges, own.max() - 1), own.max()))
    return [
        Fold(rows[(own > start) & (own <= end)], rows[own <= end])
        for start, end in itertools.pairwise(edges)
    ]
