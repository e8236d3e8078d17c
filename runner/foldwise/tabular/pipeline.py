"""The feature steps, the selection and the model, as fitted to one training set."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from foldwise.core.arrays import Arrays, Floats, Integers, Rows
from foldwise.core.context import Context
from foldwise.core.lazy import np
from foldwise.core.memo import fingerprint
from foldwise.core.parallel import run_concurrently
from foldwise.core.results import Output, State, SummaryLine, aggregate_line
from foldwise.core.wording import counted, listed, shown
from foldwise.tabular.checks.suite import Checks
from foldwise.tabular.design.base import Design, term_count
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.reference import naming_references
from foldwise.tabular.explain.contributions import background
from foldwise.tabular.explain.explainer import Explainer
from foldwise.tabular.explain.highest_risk import highest_risk
from foldwise.tabular.explain.margins import Margins
from foldwise.tabular.explain.stability import stability
from foldwise.tabular.features.designs import DesignBuilder, Encoding
from foldwise.tabular.features.steps.levels import OneHot
from foldwise.tabular.features.target_scale import in_target_units
from foldwise.tabular.features.term_table import term_table
from foldwise.tabular.gaps import described_by_imputation, filled_gaps, with_filling_noted
from foldwise.tabular.inference.estimates import Estimates
from foldwise.tabular.inference.notes import after_selection
from foldwise.tabular.intervals.learning import IntervalLearner
from foldwise.tabular.intervals.stored import Intervals
from foldwise.tabular.models.base import FittedModel, TabularModel
from foldwise.tabular.prediction.ceiling import capped, ceiling_of
from foldwise.tabular.prediction.unseen import design_estimates
from foldwise.tabular.saved import encoding_state
from foldwise.tabular.selection.base import Selected
from foldwise.targets.base import Target
from foldwise.task import Evaluation


@dataclass(frozen=True, kw_only=True)
class TabularPipeline:
    """Implements `FittedPipeline` for the tabular task."""

    model: TabularModel
    target: Target
    actual: Floats
    weights: Floats | None
    builder: DesignBuilder
    encoding: Encoding
    selected: Selected | None
    positions: Integers | None
    """The positions among the encoder's terms of those that the model predicts from, if not all."""
    design: Design
    """The training rows, with those terms only."""
    fitted: FittedModel
    checks: Callable[[], Checks]
    """Builds the data checks, which only the saved model needs."""
    seed: int
    log_shift: float
    """The constant added to an estimate on the log scale, so that its exponential is a mean."""
    is_explained: bool
    """Whether to compute importances and effect curves."""
    _interval_cache: list[tuple[Intervals, Output]] = field(default_factory=list, init=False)

    def predict(self, rows: Rows) -> Arrays:
        design = self.builder.test(self.encoding, rows)
        estimates = self._in_units(
            capped(design_estimates(self.fitted, design, self.positions), self._ceiling)
        )
        return self.target.prediction(design.exposed(estimates))

    def fold_diagnostics(self, test: Rows) -> Arrays:
        encoder, inputs = self.encoding.encoder, self.builder.inputs
        key = "unseen", fingerprint(test)
        unseen = self.encoding.design.cached(key, lambda: encoder.notes(inputs, test, OneHot))
        diagnostics: Arrays = {
            "unseen": np.array([len(note.rows) for note in unseen], dtype=np.int64),
            "text_columns": np.array([note.fields["column"] for note in unseen], dtype=str),
            "chosen": np.array(self._chosen or (), dtype=str),
        }
        # A refit of a quick model for each row would be slowed several times over.
        if self.is_explained and (len(test) > 1 or self.model.always_explained):
            diagnostics |= self._explainer.fold_diagnostics(test, self.seed)
        return diagnostics

    def describe(self, evaluation: Evaluation, context: Context) -> Output:
        checked, inferred = run_concurrently(
            lambda: self.checks().describe(self.design, evaluation),
            lambda: self.inference(context, evaluation.tuned),
            context.jobs,
        )
        described, estimates = inferred
        output = checked | Output(summary=self._encoding_summary(evaluation))
        output = self.target.describe(self.actual) | output
        output |= self.builder.cached("outcome by feature", self.builder.describe_outcome)
        terms = partial(term_table, self.encoding.encoder, self.builder.columns)
        output |= Output({"terms": self.encoding.design.cached("term table", terms)})
        if self.selected is not None:
            output |= self.selected.output
        if (chosen := self._chosen) is not None:
            output |= stability(self.encoding.design.features, chosen, evaluation.fold_diagnostics)
        if self.is_explained:
            output |= self._explainer.describe(evaluation, context.jobs)
            output |= highest_risk(
                self.target, self.builder, self.encoding, self._positions, self.fitted, evaluation
            )
        if (table := described.tables.get("coefficients")) is not None:
            named = naming_references(table, self.design.terms, self._reference_levels)
            described |= Output({"coefficients": named})
            described |= self._margins(described, estimates)
        if self.target.has_intervals:
            described |= self._intervals(evaluation)[1]
        return self._noting_log_scale(output | described)

    def inference(
        self, context: Context, is_tuned: bool = False
    ) -> tuple[Output, Estimates | None]:
        """The fitted model's own tables, and the estimates from which to test anything else.

        Both allow for any gaps, and for a selection or a search that chose the model.
        """
        model, fitted = self.model, self.fitted
        design = self.design if self.selected else self.encoding.design
        gaps = filled_gaps(self.builder, self.encoding, design) if model.standard_errors else []
        if gaps and self.builder.features.imputes_multiply:
            described, estimates = described_by_imputation(model, fitted, design, gaps, context)
        else:
            described, estimates = fitted.describe(design, context), fitted.estimates(design)
            described = with_filling_noted(described, design, gaps) if gaps else described
        if self.selected is None and not is_tuned:
            return described, estimates
        if keeps_tests := model.standard_errors != "auto":
            return after_selection(described, keeps_tests), estimates
        untested = estimates and replace(estimates, covariance=None)
        return after_selection(described, keeps_tests), untested

    def _margins(self, described: Output, estimates: Estimates | None) -> Output:
        if estimates is None:
            return Output()
        return Margins(
            self.encoding.encoder,
            self.builder.inputs,
            self.design.rows,
            self._explainer.weights,
            self._reference_levels,
            self.fitted,
            estimates,
            described.tables,
        ).describe()

    def state(self, evaluation: Evaluation) -> State:
        whole, positions = self.encoding.design, self._positions
        return {
            "encoding": whole.cached("state", lambda: encoding_state(self.builder, self.encoding)),
            "positions": positions,
            "background": background(self.fitted, self.encoding, self.builder.inputs, positions),
            "fit": self.fitted.state(),
            "log_shift": self.log_shift,
            "ceiling": self._ceiling,
            "interval": self._intervals(evaluation)[0].state()
            if self.target.has_intervals
            else None,
        }

    @cached_property
    def _ceiling(self) -> float | None:
        return ceiling_of(self.fitted, self.design, self.builder.features.target_transform)

    @property
    def _positions(self) -> Integers:
        """The positions of the model's terms among the encoder's."""
        every = np.arange(len(self.encoding.design.terms))
        return every if self.positions is None else self.positions

    def _in_units(self, fitted_scale: Floats) -> Floats:
        transform = self.builder.features.target_transform
        return in_target_units(fitted_scale + self.log_shift, transform)

    def _fitted_estimates(self, rows: EncodedRows) -> Floats:
        own = rows if self.positions is None else rows.with_terms(self.positions)
        return capped(self.fitted.predict_encoded(own), self._ceiling)

    @property
    def _explainer(self) -> Explainer:
        """The explainer. It predicts an unseen level as encoded, without averaging over levels."""

        def estimate(rows: EncodedRows) -> Floats:
            return self._in_units(self._fitted_estimates(rows))

        def additive(rows: EncodedRows) -> Floats:
            return self.fitted.on_link_scale(self._fitted_estimates(rows))

        encoder = self.encoding.encoder
        uses = sum(map(len, encoder.features_by_input.values()))
        is_linear = self.fitted.linear_coefficients is not None
        can_interact = not is_linear or uses > len(encoder.features)
        return Explainer(
            builder=self.builder,
            encoder=encoder,
            design=self.design,
            target=self.target,
            actual=self.actual,
            weights=self.weights,
            estimate=estimate,
            additive=additive if can_interact else None,
            losses=self._losses,
            is_quick=is_linear,
        )

    def _losses(self, found: Floats, rows: Rows) -> Floats:
        """The loss of each of `rows`, given the model's estimates for them in `found`."""
        exposure = self.target.exposures(self.builder.frame)
        found = found if exposure is None else found * exposure[rows]
        return self.target.row_losses(self.actual[rows], found)

    @property
    def _reference_levels(self) -> dict[str, str]:
        transforms = self.encoding.training.transforms
        return {made.column: made.reference for made in transforms if isinstance(made, OneHot)}

    @property
    def _chosen(self) -> tuple[str, ...] | None:
        """The features in use, if a selection or a penalty chose among them."""
        by_model = self.model.chosen(self.fitted, self.design)
        return self.design.features if by_model is None and self.selected else by_model

    def _is_data_driven(self, evaluation: Evaluation) -> bool:
        """Whether a selection or a search chose the model's form, which classical inference
        ignores."""
        return self.selected is not None or evaluation.tuned

    def _intervals(self, evaluation: Evaluation) -> tuple[Intervals, Output]:
        """Calibrate the prediction intervals once, for both `describe` and `state`."""
        if not self._interval_cache:
            learner = IntervalLearner(
                builder=self.builder,
                encoding=self.encoding,
                design=self.design,
                fitted=self.fitted,
                actual=self.actual,
                log_shift=self.log_shift,
            )
            self._interval_cache.append(learner.learn(evaluation, self._is_data_driven(evaluation)))
        return self._interval_cache[0]

    def _noting_log_scale(self, output: Output) -> Output:
        """Add to the summary in `output` which figures are on the log scale, if any are."""
        features, summary = self.builder.features, dict(output.summary)
        if features.target_transform == "none":
            return output
        for label, text in output.summary.items():
            if (line := SummaryLine.of(text)).key == "fit":
                summary[label] = line.joined(" ", aggregate_line("(log scale)"))
        estimate = "medians, so their sum falls short of the total"
        if not self.target.predicts_mean:
            estimate = "quantiles, which the logarithm leaves in place"
        if features.needs_log_shift:
            estimate = f"means: the fit's exponential times {shown(float(np.exp(self.log_shift)))}"
        summary["Target scale"] = aggregate_line(
            f"coefficients, penalties and a selection's scores are for {features.target_transform} "
            f"of the target. Metrics are in its own units, and predictions are {estimate}"
        )
        return replace(output, summary=summary)

    def _encoding_summary(self, evaluation: Evaluation) -> dict[str, SummaryLine]:
        """Summary lines on the terms, the columns left out, and unseen levels in the test rows."""
        columns, terms = self.builder.columns, self.encoding.encoder.terms
        sizes = counted(len(columns.kinds), "column"), counted(term_count(terms), "term")
        summary = {"Features": aggregate_line(" as ".join(sizes))}
        for step in self.builder.steps:
            for label, text in step.summary(self.encoding.training).items():
                earlier = summary.get(label)
                summary[label] = earlier.joined("; ", text) if earlier else SummaryLine.of(text)
        if columns.identifiers:
            summary["Left out"] = aggregate_line(
                f"{listed(columns.identifiers)}: it only identifies rows. To keep such a column, "
                "name it in features.categorical."
            )
        unseen: Counter[str] = Counter()
        for fold in evaluation.fold_diagnostics:
            unseen += Counter(dict(zip(fold["text_columns"], fold["unseen"].tolist(), strict=True)))
        if unseen:
            counts = listed(f"{count:,} in {name}" for name, count in unseen.most_common())
            summary["Unseen levels"] = aggregate_line(
                f"test rows with a level that training lacked: {counts}"
            )
        return summary
