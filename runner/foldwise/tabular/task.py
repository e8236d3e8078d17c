"""The tabular task: predict a target of any kind from the other columns of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import ClassVar

from foldwise.config.limits import Limits
from foldwise.config.settings import Columns
from foldwise.core.arrays import Arrays, Integers, Rows, concatenated, weights_of
from foldwise.core.columns import resolve
from foldwise.core.context import Context
from foldwise.core.estimates import check_memory
from foldwise.core.lazy import np
from foldwise.core.memo import Memo
from foldwise.core.parallel import in_threads
from foldwise.core.results import State
from foldwise.data.cleaned import Cleaned
from foldwise.metrics.base import Predictions
from foldwise.tabular.checks.suite import Checks
from foldwise.tabular.design.base import term_count
from foldwise.tabular.design.subdesigns import with_terms
from foldwise.tabular.features.designs import DesignBuilder
from foldwise.tabular.features.steps.base import LeaveOneOutSupport
from foldwise.tabular.features.target_scale import in_target_units
from foldwise.tabular.models.trend import fit_with_trend
from foldwise.tabular.pipeline import TabularPipeline
from foldwise.tabular.planning.estimate import advice, run_memory
from foldwise.tabular.planning.shape import Shape
from foldwise.tabular.prediction.decision import DecidedPipeline, Decision
from foldwise.tabular.prediction.latest import has_naive_forecast, naive_forecast, series_of
from foldwise.tabular.prediction.log_mean import log_shift
from foldwise.tabular.recipe import TabularRecipe
from foldwise.tabular.saved import SavedTabular
from foldwise.tabular.selection.base import NoSelection
from foldwise.targets.base import Target
from foldwise.task import FittedPipeline, Plan, finite_prediction

_TINY_VALUES = 100_000
"""A quick model fits fewer values in a few milliseconds, nearly all spent in the interpreter."""


class TabularTask:
    """Implements `Task` for one table and one target."""

    scores_train: ClassVar[bool] = True
    extra_files: Sequence[State] = ()

    def __init__(self, data: Cleaned, target: Target, limits: Limits, reserved: Columns) -> None:
        self.target, self.weights = target, data.weights
        self.structure = data.structure
        self.actual = target.read_actual(data.frame, str(data.dataset.target))
        self._exposure = target.exposures(data.frame)
        self._data, self._limits, self._reserved = data, limits, reserved
        self._memo = Memo()

    def plan(self, recipe: TabularRecipe, rows: Rows, fits: int, context: Context) -> Plan:
        for key, columns in {**recipe.model.groups, **recipe.model.stated_columns}.items():
            resolve(columns, self._data.frame.columns, f"model.{key}")
        builder = self._builder(recipe)
        recipe.model.check_data(self._data)
        recipe.model.check_target(self.target)
        recipe.decision.check_target(self.target)
        terms, shape = builder.whole_encoder().terms, self._shape(recipe, len(rows))
        # Leave-one-out by a formula fits only the saved model, and the rows that it does not cover.
        if fits == len(rows) + 1 and (support := self._leave_one_out_support(recipe)):
            fits = 1 + int(np.count_nonzero(support.refit))
        with_inner = (
            fits if recipe.model.gives_held_out else fits * (1 + recipe.decision.inner_fits)
        )
        cores, remedy = min(context.jobs, with_inner), advice(recipe, shape, with_inner)
        memory = check_memory(run_memory(recipe, shape, cores), self._limits.memory_bytes, remedy)
        facts = {"Terms": f"{term_count(terms):,}", "Estimated memory": memory}
        if recipe.selection.is_search:
            design = builder.train(rows).design
            facts |= recipe.selection.plan(design, recipe.model, with_inner, context)
            recipe = replace(recipe, selection=NoSelection())
        return Plan(facts, recipe, fits, cores, shape.terms * shape.outputs, remedy)

    def parallel_inside(self, recipe: TabularRecipe) -> bool:
        return recipe.selection.parallel_inside()

    def is_tiny(self, recipe: TabularRecipe) -> bool:
        if recipe.selection.name != "none" or not recipe.model.is_quick:
            return False
        shape = self._shape(recipe, len(self.actual))
        return (shape.rows + shape.terms) * shape.terms * shape.outputs < _TINY_VALUES

    def fit(self, recipe: TabularRecipe, rows: Rows, context: Context) -> FittedPipeline:
        pipeline, decision = self._fit(recipe, rows, context), recipe.decision
        if decision == Decision():
            return pipeline
        rule = decision.fixed_rule
        if decision.inner_fits:
            tested, columns = self._held_out(recipe, pipeline, rows, context)
            weights = weights_of(self.weights, tested)
            rule = decision.learn(
                self.target, Predictions(self.actual[tested], columns, weights=weights)
            )
        return DecidedPipeline(pipeline, decision, rule, self.target, self.actual)

    def _held_out(
        self, recipe: TabularRecipe, pipeline: TabularPipeline, rows: Rows, context: Context
    ) -> tuple[Rows, Arrays]:
        """Predict the training set `rows` out of fold, before any calibration or threshold.

        Returns the rows that were predicted, and their predictions.
        """
        if own := pipeline.fitted.held_out():
            return own[0], self.target.prediction(own[1])
        folds = context.inner_folds(rows, recipe.decision.folds)

        def predicted(number: int) -> Arrays:
            fold, inner = folds[number], context.within(f"decision fold {number + 1}").local()
            return finite_prediction(self._fit(recipe, fold.train, inner), fold.test)

        columns = concatenated(list(in_threads(predicted, range(len(folds)), context.jobs)))
        return np.concatenate([fold.test for fold in folds]), columns

    def _fit(self, recipe: TabularRecipe, rows: Rows, context: Context) -> TabularPipeline:
        """Fit the feature steps, the selection and the model to `rows`."""
        self.target.check_training_set(self.actual[rows])
        builder = self._builder(recipe)
        # A lone fit uses each design once, and is quicker for reusing the memory that it frees.
        self._memo.keeps_arrays = (
            context.refits or context.caches_designs or recipe.selection.name != "none"
        )
        encoding = builder.train(rows)
        selected = recipe.selection.select(encoding.design, recipe.model, context)
        whole = encoding.design
        positions = selected.positions if selected else recipe.model.predicting_terms(whole)
        design = whole if positions is None else with_terms(whole, positions)
        fitted = fit_with_trend(recipe.model, design if selected else whole, context)
        shift = (
            log_shift(recipe.model, fitted, design, context)
            if builder.features.needs_log_shift
            else 0
        )
        return TabularPipeline(
            model=recipe.model,
            target=self.target,
            actual=self.actual,
            weights=self.weights,
            builder=builder,
            encoding=encoding,
            selected=selected,
            positions=positions,
            design=design,
            fitted=fitted,
            checks=partial(self._checks, builder),
            seed=context.seed,
            log_shift=shift,
            is_explained=recipe.model.always_explained or context.explains_all_models,
        )

    @cached_property
    def _series(self) -> Integers:
        return series_of(self._data)

    def baseline(self, train: Rows, rows: Rows) -> Arrays:
        actual, weights = self.actual[train], weights_of(self.weights, train)
        times = self.structure.times
        is_naive = self._data.dataset.naive_baseline and has_naive_forecast(self.target)
        if is_naive and times is not None and times[rows].min() > times[train].max():
            forecast = naive_forecast(self.actual, self.weights, times, self._series, train, rows)
            return self.target.prediction(forecast)
        if self._exposure is None:
            return self.target.baseline(actual, weights, len(rows))
        rate = np.average(actual, weights=weights) / np.average(
            self._exposure[train], weights=weights
        )
        return self.target.prediction(rate * self._exposure[rows])

    def leave_one_out(
        self, recipe: TabularRecipe, context: Context
    ) -> tuple[Arrays, Arrays] | None:
        builder, rows = self._builder(recipe), np.arange(len(self.actual))
        baseline = self.target.leave_one_out_baseline(self.actual, self.weights)
        support = self._leave_one_out_support(recipe)
        if baseline is None or support is None:
            return None
        estimates = recipe.model.leave_one_out(builder.train(rows).design, support.rescales)
        if estimates is None:
            return None
        estimates = in_target_units(estimates, recipe.features.target_transform)
        prediction = self.target.prediction(estimates)

        def refitted(row: int) -> Arrays:
            return self.fit(recipe, np.delete(rows, row), context.local()).predict(rows[[row]])

        to_refit = np.flatnonzero(np.isnan(prediction["predicted"]) | support.refit).tolist()
        for row, own in zip(to_refit, in_threads(refitted, to_refit, context.jobs), strict=True):
            for name, column in prediction.items():
                column[row] = own[name][0]
        # The ordinary loop reports predictions that are not finite.
        return (prediction, baseline) if np.isfinite(prediction["predicted"]).all() else None

    @staticmethod
    def restore(state: State, target: Target, trust: bool) -> SavedTabular:
        return SavedTabular.restore(state, target, trust)

    def _leave_one_out_support(self, recipe: TabularRecipe) -> LeaveOneOutSupport | None:
        """How leaving out a row changes the encoding, or None if no closed form can be used."""
        if not recipe.model.has_leave_one_out_formula:
            return None
        # A selection or a shift to the mean would be learnt from the left-out row too.
        builder = self._builder(recipe)
        is_plain = recipe.selection.name == "none" and not builder.features.needs_log_shift
        return builder.leave_one_out() if is_plain else None

    def _shape(self, recipe: TabularRecipe, row_count: int) -> Shape:
        """The size of the design for `row_count` rows, from which memory is estimated."""
        shape = Shape.of(self._builder(recipe).whole_encoder().terms, row_count)
        outputs = len(self.target.output_labels) or 1
        return shape._replace(is_least_squares=self.target.is_least_squares, outputs=outputs)

    def _builder(self, recipe: TabularRecipe) -> DesignBuilder:
        """The design builder, which all recipes with the same features share."""
        features = recipe.encoding

        def make() -> DesignBuilder:
            return DesignBuilder(
                features,
                data=self._data,
                target=self.target,
                actual=self.actual,
                reserved=self._reserved,
                limits=self._limits,
                memo=self._memo,
            )

        return self._memo.get(features, make)

    def _checks(self, builder: DesignBuilder) -> Checks:
        """The data checks, which all recipes with the same features share."""

        def make() -> Checks:
            return Checks(
                data=self._data,
                target=self.target,
                actual=self.actual,
                inputs=builder.inputs,
                gaps=builder.gaps,
                reserved=self._reserved,
                time_inputs=builder.columns.time_inputs,
            )

        return self._memo.get((builder.features, "checks"), make)
