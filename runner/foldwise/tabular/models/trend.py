"""Carrying the trend in `dataset.time` forward, for models that cannot extrapolate."""

from __future__ import annotations

from dataclasses import dataclass, replace

from foldwise.core.arrays import Floats, Rows
from foldwise.core.context import Context
from foldwise.core.lazy import np, pd, sparse
from foldwise.core.registry import fields_of
from foldwise.core.results import Output, State, aggregate_line
from foldwise.core.sql import maths
from foldwise.core.sql.values import Sql
from foldwise.tabular.design.base import Design, moments_of
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import Matrix, column_of
from foldwise.tabular.design.subdesigns import term_positions, with_terms
from foldwise.tabular.glm.likelihood import Likelihood
from foldwise.tabular.glm.unpenalised import maximum_likelihood
from foldwise.tabular.models.base import FittedModel, TabularModel
from foldwise.tabular.sql.terms import SqlRows


def fit_with_trend(model: TabularModel, design: Design, context: Context) -> FittedModel:
    """Fit `model`, around a linear trend if the rows are timed and it cannot extrapolate one."""
    if model.extrapolates or (trend := Trend.of(design)) is None:
        return model.fit(design, context)
    return FittedAroundTrend(trend, model.fit(trend.removed_from(design), context))


@dataclass(frozen=True)
class Trend:
    """A straight line in time, on the scale of the target's link.

    It is taken out of a number or an amount before the fit. It cannot be taken out of classes, so
    there the model is fitted as it is, and the line continues from the last training time.
    """

    position: int
    """The position of the time among the terms."""
    last: float
    """The latest training time, where the line is 0."""
    slopes: Floats
    """A slope for each output."""
    link: str

    @classmethod
    def of(cls, design: Design) -> Trend | None:
        """Fit the line beside the seasons alone. None if `design` has no time that varies."""
        names, target = [term.name for term in design.terms], design.target
        if not design.time_features or design.time_features[0] not in names:
            return None
        position = names.index(design.time_features[0])
        positions = term_positions(design, design.time_features)
        timed, own = with_terms(design, positions), int(np.searchsorted(positions, position))
        times = timed.per_row(lambda X: column_of(X, own))
        if np.ptp(times) == 0 or np.ptp(design.y) == 0:
            return None
        if target.links and not target.is_least_squares:
            family = target.glm_family()
            solution = maximum_likelihood(Likelihood.of(timed, family))
            slopes = solution.likelihood.original(solution.coefficients)[:, 1 + own]
            return cls(position, float(times.max()), slopes, family.link)
        if not (target.is_transformable or target.is_least_squares):
            return None
        moments = moments_of(timed)
        spreads = np.sqrt(np.where(moments.squares[:-1] > 0, moments.squares[:-1], 1))
        correlations = moments.gram[:-1, :-1] / np.outer(spreads, spreads)
        slopes = np.linalg.lstsq(correlations, moments.with_target / spreads, 1e-10)[0] / spreads
        return cls(position, float(times.max()), slopes[[own]], "identity")

    def heights(self, X: Matrix) -> Floats:
        """The line at each row of `X`, as rows by outputs."""
        return np.outer(column_of(X, self.position) - self.last, self.slopes)

    def removed_from(self, design: Design) -> Design:
        """The design that the model is fitted to. Its inner folds each lose their own trend."""
        if self.link == "logit":
            return design
        heights = design.per_row(self.heights)[:, 0]
        design = replace(design, origin=_Detrended(design))
        if self.link == "identity":
            return replace(design, y=design.y - heights)
        return replace(design, exposure=design.exposed(np.exp(heights)))

    def predict(self, fitted: FittedModel, rows: EncodedRows) -> Floats:
        """The estimates of a model that was `fitted` to what `removed_from` gave."""
        if self.link != "logit":
            estimates, heights = fitted.predict_encoded(rows), self.heights(rows.X)[:, 0]
            return estimates + heights if self.link == "identity" else estimates * np.exp(heights)
        ahead = np.maximum(column_of(rows.X, self.position) - self.last, 0)
        # The model is asked about the last training time, in case a part of it extrapolates too.
        at = np.arange(len(ahead)), np.full(len(ahead), self.position)
        X = rows.X - sparse.csc_array((ahead, at), rows.X.shape)
        estimates = fitted.predict_encoded(replace(rows, X=X))
        odds = estimates if estimates.ndim > 1 else np.column_stack([1 - estimates, estimates])
        shifts = np.outer(ahead, self.slopes if len(self.slopes) > 1 else [0, *self.slopes])
        odds = odds * np.exp(np.maximum(shifts - shifts.max(axis=1, keepdims=True), -30))
        shares = odds / odds.sum(axis=1, keepdims=True)
        return np.asarray(shares if estimates.ndim > 1 else shares[:, 1])

    def to_sql(self, fitted: FittedModel, rows: SqlRows) -> list[Sql]:
        time, slopes = rows.terms[self.position], self.slopes.tolist()
        if self.link != "logit":
            [estimate], height = fitted.to_sql(rows), slopes[0] * (time - self.last)
            if self.link == "identity":
                return [estimate + height]
            return [estimate * maths.bounded_exp(height)]
        ahead = maths.greatest(time - self.last, 0.0).named("ahead")
        estimates = fitted.to_sql(rows.with_terms({self.position: time - ahead}))
        odds = estimates if len(estimates) > 1 else [1.0 - estimates[0], estimates[0]]
        slopes = slopes if len(slopes) > 1 else [0.0, *slopes]
        shifts = [maths.greatest((slope - max(slopes)) * ahead, -30.0) for slope in slopes]
        shares = maths.shares([a * b.call("EXP(_0)") for a, b in zip(odds, shifts, strict=True)])
        return shares[-len(estimates) :]


@dataclass(frozen=True)
class FittedAroundTrend(FittedModel):
    name = "around_trend"

    trend: Trend
    fitted: FittedModel

    @classmethod
    def from_fields(cls, fields: State, trust: bool) -> FittedModel:
        stored = fields["fitted"]
        fitted = FittedModel.named(stored["kind"]).from_fields(fields_of(stored), trust)
        return cls(Trend(**fields["trend"]), fitted)

    def state(self) -> State:
        return {"kind": self.name, "trend": vars(self.trend), "fitted": self.fitted.state()}

    @property
    def link(self) -> str:
        return self.fitted.link

    def held_out(self) -> tuple[Rows, Floats] | None:
        return self.fitted.held_out() if self.trend.link == "logit" else None

    def predict(self, X: Matrix) -> Floats:
        return self.predict_encoded(EncodedRows(X))

    def predict_encoded(self, rows: EncodedRows) -> Floats:
        return self.trend.predict(self.fitted, rows)

    def new_group_variance(self, rows: EncodedRows) -> Floats:
        variances = self.fitted.new_group_variance(rows)
        if self.trend.link in ("identity", "logit"):
            return variances
        return np.asarray(variances * np.exp(2 * self.trend.heights(rows.X)[:, 0]))

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        return self.trend.to_sql(self.fitted, rows)

    def describe(self, design: Design, context: Context) -> Output:
        line = f"a straight line in {design.time_features[0]} carries the model into the future"
        described = self.fitted.describe(self.trend.removed_from(design), context)
        return described | Output(summary={"Trend": aggregate_line(line)})


@dataclass(frozen=True)
class _Detrended:
    """The `DesignSource` of a design whose trend was removed."""

    parent: Design

    @property
    def frame(self) -> pd.DataFrame:
        return self.parent.origin.frame

    def split(self, train: Rows, test: Rows) -> tuple[Design, Design]:
        training, testing = self.parent.origin.split(train, test)
        if (trend := Trend.of(training)) is None:
            return training, testing
        return trend.removed_from(training), trend.removed_from(testing)

    def moments(self, rows: Rows) -> None:
        return None
