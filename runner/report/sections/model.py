"""What the saved model learnt, and how its fitting went."""

from __future__ import annotations

from typing import Any

from runner.core.lazy import np
from runner.core.wording import counted, listed
from runner.report.blocks import Blocks, Figure, Grid, Section
from runner.report.charts import (
    GUIDE,
    MOST_LABELS,
    first_of,
    interval_chart,
    line_chart,
    rule,
    two_errors,
)
from runner.report.privacy import shown_terms
from runner.report.source import Record, Source, fields, grouped, pluck
from runner.report.vega import BLUE, GREY, PALE, Spec, amount, chart, layer, scale_for
from runner.report.wording import shortened

section = Section("Model")

_STATISTICS = {
    "df_model": "Model degrees of freedom",
    "df_residual": "Residual degrees of freedom",
    "r2": "R²",
    "adj_r2": "Adjusted R²",
    "r2_uncentred": "Uncentred R²",
    "f_statistic": "F",
    "f_p_value": "F p-value",
    "aic": "AIC",
    "bic": "BIC",
    "sst": "Total sum of squares",
    "ssr": "Regression sum of squares",
    "sse": "Residual sum of squares",
    "durbin_watson": "Durbin-Watson",
    "jarque_bera": "Jarque-Bera",
    "jarque_bera_p_value": "Jarque-Bera p-value",
    "breusch_pagan": "Breusch-Pagan",
    "breusch_pagan_p_value": "Breusch-Pagan p-value",
}
_NAMED_PATHS = 6
_EPOCHS = 200


@section.part("coefficients")
def effects(run: Source) -> Blocks:
    terms = [term for term in shown_terms(run, "coefficients") if term["standardised"]]
    top = sorted(terms, key=lambda term: -abs(term["standardised"]))[:MOST_LABELS]
    spans = [_standardised_interval(term) for term in top]
    colours = [GREY if low is not None and low <= 0 <= high else BLUE for low, high in spans]
    is_log = run.setting("features.target_transform") != "none"
    title = f"Change in {'log ' * is_log}{shortened(run.target, 24)}"
    labels, values = pluck(top, "term"), pluck(top, "standardised")
    spec = interval_chart(labels, values, spans, title, rule("x", 0), colours=colours)
    reading = "The effect of one standard deviation of each term, so that terms can be compared."
    if any(low is not None for low, _ in spans):
        reading += " Lines are 95% intervals, grey if they include zero."
    reading += first_of(len(terms), "non-zero terms")
    yield Figure("Standardised coefficients", reading, spec, "full")


def _standardised_interval(term: Record) -> tuple[Any, Any]:
    if term["lower"] is None:
        return None, None
    deviation = term["standardised"] / term["estimate"]
    return term["lower"] * deviation, term["upper"] * deviation


@section.part("coefficients")
def coefficients(run: Source) -> Blocks:
    records = shown_terms(run, "coefficients")
    reading = f"The saved model, {_units(run)}."
    if hidden := len(run.table("coefficients")) - len(records):
        reading += f" Withheld: {counted(hidden, 'term')} whose level may be rare."
    kept = [term for term in records if term["estimate"] != 0 or term["std_error"] is not None]
    if zeros := len(records) - len(kept):
        reading += f" Left out: {counted(zeros, 'term')} at zero."
    yield Grid.of("Coefficients", reading, kept)


def _units(run: Source) -> str:
    changes = []
    if (transform := run.setting("features.target_transform")) != "none":
        changes.append(f"the {transform} of the target")
    if logged := run.setting("features.log1p"):
        changes.append(f"the log1p of {listed(logged)}")
    if (scale := run.setting("features.scale")) != "none":
        changes.append(f"{scale} scaling")
    return f"with {' and '.join(changes)}" if changes else "in the columns' own units"


@section.part("fit")
def summary(run: Source) -> Blocks:
    rows = [
        (_STATISTICS.get(name, name.replace("_", " ").capitalize()), line["value"])
        for line in run.records("fit")
        if (name := line["statistic"]) and line["value"] is not None
    ]
    reading = (
        "The saved model on its own training rows. A small Breusch-Pagan p-value means uneven "
        "errors, for which model.errors=hc3 gives sounder standard errors."
    )
    yield Grid("Fit statistics", reading, ["statistic", "value"], rows, layout="half")


@section.part("joint_tests")
def joint_tests(run: Source) -> Blocks:
    reading = "Whether a text column matters, taking all of its levels together."
    yield Grid.of("Joint F tests", reading, run.records("joint_tests"), layout="half")


@section.part("importances")
def importances(run: Source) -> Blocks:
    records = sorted(run.records("importances"), key=lambda line: -(line["importance"] or 0))
    top = records[:MOST_LABELS]
    spans = [two_errors(line["importance"], line["std_error"]) for line in top]
    spec = interval_chart(
        pluck(top, "feature"), pluck(top, "importance"), spans, "Rise in RMSE", rule("x", 0)
    )
    reading = (
        "How much the test error grows when a feature is shuffled, with two standard errors either "
        f"way. Correlated features share their credit.{first_of(len(records), 'features')}"
    )
    yield Figure("Permutation importances", reading, spec, "full")


def _alpha_axis(run: Source) -> tuple[Spec, Spec]:
    """The axis of a penalty path, and a guide at the chosen alpha."""
    x, chosen = amount("x", "alpha", type="log"), run.records("penalty_path", chosen=True)
    return x, layer({"type": "rule"} | GUIDE, fields(chosen, x="alpha"), x=x)


@section.part("penalty_path")
def penalty_error(run: Source) -> Blocks:
    path = [
        step
        for step in run.records("penalty_path")
        if step["rmse"] is not None and step["alpha"] > 0
    ]
    columns = fields(path, x="alpha", y="rmse", terms="nonzero")
    columns["low"] = [step["rmse"] - (step["std_error"] or 0) for step in path]
    columns["high"] = [step["rmse"] + (step["std_error"] or 0) for step in path]
    (x, chosen), y = _alpha_axis(run), amount("y", "Inner RMSE")
    band = {"type": "area", "opacity": 0.12, "tooltip": None}
    spec = chart(
        layer({"type": "circle", "size": 14}, columns, x=x, y=y),
        layer({"type": "line", "tooltip": None}, columns, x=x, y=y),
        layer(band, columns, x=x, y=amount("low"), y2={"field": "high"}),
        chosen,
        tips={"x": "alpha", "y": "Inner RMSE", "terms": "Non-zero terms"},
        zoom=True,
    )
    reading = "Error on the inner folds, ± one standard error. The dashed line is the chosen alpha."
    yield Figure("Error along the penalty path", reading, spec)


@section.part("penalty_path", "path_coefficients")
def penalty_coefficients(run: Source) -> Blocks:
    steps = (step for step in shown_terms(run, "path_coefficients") if step["alpha"] > 0)
    paths = list(grouped(steps, "term").values())
    if not paths:
        return
    [alpha] = pluck(run.records("penalty_path", chosen=True), "alpha")
    paths.sort(key=lambda path: [-abs(s["standardised"]) for s in path if s["alpha"] <= alpha])
    lines = {
        f"{number}. {shortened(path[0]['term'], 16)}": (
            pluck(path, "alpha"),
            pluck(path, "standardised"),
        )
        for number, path in enumerate(paths[:_NAMED_PATHS], start=1)
    }
    (x, chosen), y = _alpha_axis(run), amount("y", "Standardised coefficient")
    rest = [s | {"line": n} for n, path in enumerate(paths[_NAMED_PATHS:MOST_LABELS]) for s in path]
    faint = {"type": "line", "color": PALE, "strokeWidth": 1, "tooltip": None}
    columns = fields(rest, x="alpha", y="standardised", line="line")
    spec = line_chart(
        lines, x, y, layer(faint, columns, x=x, y=y, detail={"field": "line"}), chosen
    )
    reading = (
        "A stronger penalty, to the right, shrinks the terms to zero. The largest at the chosen "
        "alpha are named."
    )
    yield Figure("Coefficients along the penalty path", reading, spec)


@section.part("losses")
def losses(run: Source) -> Blocks:
    yield from loss_curves({"Model": run})


def loss_curves(runs: dict[str, Source]) -> Blocks:
    if runs:
        note = " Later epochs are sampled." * any(
            len(r.table("losses")) > _EPOCHS for r in runs.values()
        )
        reading = f"The curve should fall and then flatten.{note}"
        yield Figure("Loss by epoch", reading, _by_epoch(runs, "loss", "Training loss"))
        reading = f"How far the slopes are from least squares. A floor is the steps' noise.{note}"
        spec = _by_epoch(runs, "distance", "Distance")
        yield Figure("Distance from the exact solution", reading, spec)


def _by_epoch(runs: dict[str, Source], column: str, title: str) -> Spec:
    lines = {}
    for label, run in runs.items():
        epochs, values = run.arrays("losses", "epoch", column)
        at = np.arange(len(epochs))
        if len(at) > _EPOCHS:  # Early epochs change the most, so they are kept most densely.
            at = np.unique(np.geomspace(1, len(at), _EPOCHS).round().astype(int) - 1)
        lines[label] = epochs[at], values[at]
    y = amount("y", title, **scale_for([value for _, own in lines.values() for value in own]))
    is_long = max(epochs[-1] for epochs, _ in lines.values()) > _EPOCHS
    x = amount("x", "Epoch (log)", type="symlog") if is_long else amount("x", "Epoch", whole=True)
    return line_chart(lines, x, y)
