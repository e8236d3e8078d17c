"""Ordinary and weighted least squares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from runner.core.arrays import Floats, Integers, Rows
from runner.core.context import Context
from runner.core.errors import InputError
from runner.core.lazy import np, pa, pd
from runner.core.messages import Finding
from runner.core.results import Output, State
from runner.data.cleaned import Cleaned
from runner.data.columns import resolve
from runner.tabular.design import Design
from runner.tabular.linear import statistics
from runner.tabular.linear.collinearity import aliasing, near_collinearity
from runner.tabular.linear.inference import Errors, Inference
from runner.tabular.linear.least_squares import least_squares
from runner.tabular.models.base import FittedLinear, FittedModel, TabularModel

_SAFE_LEVERAGE = 1 - 1e-4
_ENOUGH_CLUSTERS = 20


class Ols(TabularModel):
    """Least squares, with standard errors, tests and diagnostics."""

    name = "ols"
    intercept: bool = True
    """Whether to fit a constant."""
    aliased: Literal["drop", "min_norm"] = "drop"
    """What to do with a term that depends on earlier ones: drop it, or use the pseudo-inverse."""
    errors: Errors = "classic"
    """The standard errors: `hc3` allows unequal variances, `cluster` also correlated rows."""
    cluster: str | None = None
    """The column whose values group the rows, for `errors: cluster`."""

    def check(self, key: str) -> None:
        if (self.errors == "cluster") != (self.cluster is not None):
            raise InputError(
                f"Clustered errors need both {key}.errors=cluster and {key}.cluster=COLUMN."
            )

    def check_data(self, data: Cleaned) -> None:
        self._clusters(data.frame, slice(None))

    def fit(self, design: Design, context: Context) -> FittedModel:
        solution = least_squares(design, self.intercept)
        exact = solution.coefficients
        return FittedOls(solution.shortest(exact) if self.aliased == "min_norm" else exact, self)

    def inference(self, design: Design) -> Inference:
        """The fit's standard errors and tests."""
        solution = least_squares(design, self.intercept)
        clusters = self._clusters(design.origin.frame, design.rows)
        return Inference(design, solution, self.aliased == "min_norm", self.errors, clusters)

    def leave_one_out(self, design: Design, rescaled: bool) -> Floats | None:
        if rescaled and not self.intercept:
            return None
        inference = self.inference(design)
        room = np.where(inference.leverages < _SAFE_LEVERAGE, 1 - inference.leverages, np.nan)
        return design.y - (design.y - inference.fitted_values) / room

    def _clusters(self, frame: pd.DataFrame, rows: Rows | slice) -> Integers | None:
        if self.cluster is None:
            return None
        [name] = resolve([self.cluster], frame.columns, "model.cluster")
        codes, labels = pd.factorize(frame[name].iloc[rows])
        if codes.min() < 0 or len(labels) < 2:
            raise InputError(
                f"model.cluster '{name}' needs a value in every row, and at least two different "
                "ones. Fill its gaps with a cleaning rule, or name another column."
            )
        return np.asarray(codes)


@dataclass(frozen=True)
class FittedOls(FittedLinear):
    model: Ols

    def describe(self, design: Design, context: Context) -> Output:
        inference = self.model.inference(design)
        # A perfect fit leaves many statistics undefined, and those are stored as empty.
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = statistics.coefficient_columns(inference)
            fit = statistics.fit_statistics(inference)
            joint = statistics.joint_test_table(inference)
            influence = statistics.row_diagnostics(inference)
        notes, findings = aliasing(inference)
        columns["note"] = pa.array(notes, "string")
        if self.model.intercept:
            findings += near_collinearity(design, columns["vif"][1:])
        else:
            columns = {name: values[1:] for name, values in columns.items()}
            findings.append(_uncentred(fit))
        if inference.clusters is not None and inference.df + 1 < _ENOUGH_CLUSTERS:
            findings.append(_few_clusters(int(inference.clusters.max()) + 1))
        tables = {
            "coefficients": columns,
            "fit": {"statistic": list(fit), "value": np.array(list(fit.values()))},
            "influence": influence,
            **({"joint_tests": joint} if joint else {}),
        }
        return Output(tables, findings, {"Fit": self._summary(fit)})

    def after_selection(self, described: Output) -> Output:
        table = dict(described.tables["coefficients"])
        marks = np.where(np.isnan(table["p_value"]), "", "optimistic")
        pairs = zip(table["note"].to_pylist(), marks.tolist(), strict=True)
        table["note"] = pa.array(
            ["; ".join(filter(None, pair)) or None for pair in pairs], "string"
        )
        finding = Finding(
            "optimistic_p_values",
            "The terms were chosen on the rows that then tested them, so the p-values, F and the "
            "coefficients' intervals are optimistic. Judge the model by its test score, and test a "
            "term on new data.",
        )
        return described | Output({"coefficients": table}, [finding])

    def exact_interval(self, design: Design) -> State | None:
        # Weights and robust errors both say that the variance of a new row is not known.
        if design.weights is not None or self.model.errors != "classic":
            return None
        inference = self.model.inference(design)
        solution = inference.solution
        if not inference.df_residual:
            return None
        return {
            "variance": inference.variance,
            "df": inference.df_residual,
            "at_centre": solution.intercept / solution.total,
            "centre": solution.factor.centre[:-1],
            "root": solution.root[1:],
            "dependencies": solution.dependencies,
        }

    def _summary(self, fit: dict[str, float]) -> str:
        labels = {"r2": "R²", "adj_r2": "adjusted", "f_statistic": "F", "aic": "AIC", "bic": "BIC"}
        parts = [f"{text} {fit[key]:.6g}" for key, text in labels.items() if np.isfinite(fit[key])]
        kinds = {"hc3": "HC3 errors", "cluster": f"errors clustered by {self.model.cluster}"}
        if self.model.errors in kinds:
            parts.append(kinds[self.model.errors])
        return ", ".join(parts) + " on the training rows"


def _uncentred(fit: dict[str, float]) -> Finding:
    return Finding(
        "uncentred_r2",
        "Without an intercept, the uncentred R² of {uncentred:.3f} and the F statistic compare "
        "the model with predicting 0, and ssr and sse do not add up to sst. Against the mean, R² "
        "is {r2:.3f}. Set model.intercept=true unless the fit must pass through 0.",
        uncentred=fit["r2_uncentred"],
        r2=fit["r2"],
    )


def _few_clusters(count: int) -> Finding:
    return Finding(
        "few_clusters",
        "With only {count:cluster}, clustered standard errors tend to be too small. Treat "
        "p-values near the threshold with doubt, or gather more clusters.",
        count=count,
    )
