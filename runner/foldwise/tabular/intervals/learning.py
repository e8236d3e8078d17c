"""Calibrate a saved model's intervals on its out-of-fold residuals, and check their coverage."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from foldwise.core.arrays import Arrays, Floats, Rows, weights_of
from foldwise.core.binning import spread_sample
from foldwise.core.conformal import STORED_ERRORS, ConformalInterval, HeldOutErrors
from foldwise.core.error_scale import Bands
from foldwise.core.lazy import np
from foldwise.core.memo import fingerprint
from foldwise.core.results import Output, Table, aggregate_line
from foldwise.core.wording import listed
from foldwise.tabular.design.base import Design
from foldwise.tabular.features.columns import input_rows
from foldwise.tabular.features.designs import DesignBuilder, Encoding
from foldwise.tabular.features.target_scale import in_target_units, on_fitted_scale
from foldwise.tabular.intervals.exact import ExactInterval
from foldwise.tabular.intervals.stored import Intervals, family_spreads
from foldwise.tabular.models.base import FittedModel
from foldwise.task import Evaluation

_LEVEL = 0.95
"""The nominal level at which coverage is checked and reported."""
_MOST_COLUMNS = 200
"""The most columns that are tried as predictors of the interval's width, which bounds the time."""
_BANDS, _FEWEST_TO_CHECK = 5, 200


@dataclass(frozen=True, kw_only=True)
class IntervalLearner:
    """Works for any model, since it needs only test predictions and any exact interval."""

    builder: DesignBuilder
    encoding: Encoding
    design: Design
    fitted: FittedModel
    actual: Floats
    log_shift: float

    def learn(self, evaluation: Evaluation, is_data_driven: bool) -> tuple[Intervals, Output]:
        """Return the intervals, with their summary line and coverage table.

        `is_data_driven` says that a selection or a search chose the model, which invalidates the
        exact interval.
        """
        fields = self.fitted.exact_interval(self.design)
        exact = ExactInterval(**fields) if fields else None
        if evaluation.folds or exact is None or is_data_driven:
            tested = self._tested(evaluation)
        else:
            tested = self._left_out(exact)
        power = self._variance_power(tested.predicted)
        tested = replace(tested, errors=tested.errors / family_spreads(tested.predicted, power))
        conformal = tested.interval()
        floor = 0.0 if self.actual[evaluation.train].min() >= 0 else None
        is_plain = not (is_data_driven or tested.clusters is not None or conformal.factors)
        margin = self._confirmed_margin(exact, evaluation, tested) if exact and is_plain else None
        kind = "conformal" if margin is None else "exact"
        intervals = Intervals(kind, exact, conformal, floor, power)
        if not len(tested.errors):
            return intervals, Output()
        text, tables = _description(kind, conformal, power), {}
        if len(tested.errors) >= _FEWEST_TO_CHECK:
            if margin is None:
                margins = tested.checked_margins(conformal, _LEVEL)
            else:
                margins = np.full(len(tested.errors), margin)
            if np.count_nonzero(~np.isnan(margins)) >= 10 * _BANDS:
                tables["coverage"] = self._coverage(tested, margins, intervals)
                shares = tables["coverage"]["coverage"]
                span = " to ".join(dict.fromkeys(f"{end(shares):.0%}" for end in (min, max)))
                text += (
                    f"; at {_LEVEL:.0%} they hold {span} of the rows in each fifth of the "
                    "predictions"
                )
        return intervals, Output(tables, summary={"Intervals": aggregate_line(text)})

    def _variance_power(self, predicted: Floats) -> float:
        """The target's variance power, or 0 if a prediction is not positive.

        It comes from the family, because a small sample of residuals could not estimate it.
        """
        return self.design.target.variance_power if (predicted > 0).all() else 0

    def _confirmed_margin(
        self, exact: ExactInterval, evaluation: Evaluation, tested: HeldOutErrors
    ) -> float | None:
        """The exact 95% half-width, or None if the test residuals contradict the exact interval."""
        rows = len(self.design.y)
        fold_rows = evaluation.train_size if evaluation.folds else rows - 1
        margins = {
            level: exact.typical_margin(level, rows, fold_rows) for level in (0.5, 0.8, _LEVEL)
        }
        is_confirmed = all(_covers(tested.errors, margins[level], level) for level in margins)
        return margins[_LEVEL] if is_confirmed else None

    def _tested(self, evaluation: Evaluation) -> HeldOutErrors:
        """A sample of the first repeat's residuals, in row order and on the fitted scale."""
        at = evaluation.sample(STORED_ERRORS)
        rows, transform = evaluation.rows[at], self.builder.features.target_transform
        estimates = on_fitted_scale(evaluation.predictions["predicted"][at], transform)
        # A prediction that has rounded to 0 has no logarithm.
        estimates = np.nan_to_num(estimates, neginf=-745) - self.log_shift
        return HeldOutErrors(
            estimates,
            on_fitted_scale(self.actual[rows], transform) - estimates,
            self._candidates(rows, estimates),
            None if evaluation.clusters is None else evaluation.clusters[at],
            len(evaluation.folds) if evaluation.is_ordered else 0,
            weights_of(evaluation.weights, at),
        )

    def _left_out(self, exact: ExactInterval) -> HeldOutErrors:
        """The closed-form leave-one-out residuals of least squares, for a run without a split."""
        at = spread_sample(len(self.design.y), STORED_ERRORS)
        X = self.builder.test(self.encoding, self.design.rows[at]).X
        y, room = self.design.y[at], 1 - exact.leverages(X)
        errors = (y - self.fitted.predict(X)) / np.maximum(room, 1e-4)
        usable = room > 1e-4
        estimates = (y - errors)[usable]
        candidates = self._candidates(self.design.rows[at[usable]], estimates)
        return HeldOutErrors(estimates, errors[usable], candidates)

    def _candidates(self, rows: Rows, estimates: Floats) -> dict[str | None, Bands]:
        """Bin what the width may depend on: the prediction (key None) and each column in use."""
        if not len(rows):
            return {}
        inputs, wanted = self.builder.inputs, self.encoding.encoder.inputs_of(self.design.terms)
        used = [name for name in inputs if name in wanted]
        key, whole = fingerprint(rows), self.encoding.design

        def banded(name: str) -> Bands:
            return whole.cached((name, key), lambda: Bands.of(input_rows(inputs[name], rows)))

        return {None: Bands.of(estimates)} | {name: banded(name) for name in used[:_MOST_COLUMNS]}

    def _coverage(self, tested: HeldOutErrors, margins: Floats, intervals: Intervals) -> Table:
        """coverage.csv: the coverage and mean width in each fifth of the predictions."""
        judged = np.flatnonzero(~np.isnan(margins))
        order = judged[np.argsort(tested.predicted[judged], kind="stable")]
        estimates, margins = tested.predicted[order], margins[order]
        widths = margins * family_spreads(estimates, intervals.power)
        predicted, lower, upper = (
            in_target_units(estimates + offset, self.builder.features.target_transform)
            for offset in (self.log_shift, -widths, widths)
        )
        bands = np.arange(len(order)) * _BANDS // len(order)
        counts = np.bincount(bands)
        by_row: Arrays = {
            "predicted": predicted,
            "coverage": np.abs(tested.errors[order]) <= margins,
            "width": intervals.floored(upper) - intervals.floored(lower),
        }
        weights = np.ones(len(order)) if tested.weights is None else tested.weights[order]
        totals = np.bincount(bands, weights)
        means = {name: np.bincount(bands, weights * own) / totals for name, own in by_row.items()}
        return {"band": np.arange(1, _BANDS + 1), "rows": counts, **means}


def _covers(errors: Floats, margin: float, level: float) -> bool:
    """Whether the share of `errors` within `margin` is within 2.5 SE or one point of `level`."""
    if not len(errors):
        return True
    tolerance = max(2.5 * math.sqrt(level * (1 - level) / len(errors)), 0.01)
    return bool(abs(np.mean(np.abs(errors) <= margin) - level) <= tolerance)


def _description(kind: str, interval: ConformalInterval, power: float) -> str:
    """The summary line that says how the intervals were made."""
    if kind == "exact":
        return "the textbook formula, which the errors on unseen rows bear out"
    columns = [*([None] if power else []), *(factor.column for factor in interval.factors)]
    names = dict.fromkeys(column or "the prediction" for column in columns)
    follows = f", with a width that follows {listed(names)}" if names else ""
    return f"from the errors on unseen rows{follows}"
