"""What the saved model learnt, and how its fitting went."""

from __future__ import annotations

from runner.lazy import np
from runner.report.blocks import Blocks, Figure, Grid, Section
from runner.report.charts import MOST_LABELS, first_of, interval_chart, line_chart, rule, two_errors
from runner.report.privacy import shown_terms
from runner.report.source import Source, grouped, pluck
from runner.report.vega import BLUE, GREY, ORANGE, PALE, amount, chart, layer, scale_for
from runner.report.wording import shortened

section = Section("Model")

_STATISTICS = {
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
}
_NAMED_PATHS = 7
_EPOCHS = 200


@section.part("coefficients")
def coefficients(run: Source) -> Blocks:
    records = shown_terms(run, "coefficients")
    hidden = len(run.table("coefficients")) - len(records)
    note = f" {hidden:,} terms of rare levels are withheld." * bool(hidden)
    terms = [r for r in records if r["term"] != "intercept" and r["estimate"]]
    has_tests = any(term.get("t") is not None for term in terms)
    terms.sort(key=lambda term: -abs(term.get("t") or 0 if has_tests else term["estimate"]))
    if top := terms[:MOST_LABELS]:
        spans = [(term.get("lower"), term.get("upper")) for term in top]
        colours = [GREY if None not in span and span[0] <= 0 <= span[1] else BLUE for span in spans]
        title = f"Change in {'log ' * (run.setting('features.target_transform') != 'none')}{run.target} per unit"
        spec = interval_chart(
            pluck(top, "term"), pluck(top, "estimate"), spans, title, rule("x", 0), colours=colours
        )
        reading = (
            "Lines are 95% intervals, grey if they include zero, with the clearest effect first."
            if has_tests
            else "The largest come first."
        )
        reading += f" Each term has its own units.{first_of(len(terms), 'non-zero terms')}"
        yield Figure("Coefficient estimates", reading, spec, "full")
    yield Grid.of("Coefficients", f"The saved model, in the columns' own units.{note}", records)


@section.part("fit")
def summary(run: Source) -> Blocks:
    rows = [
        (_STATISTICS.get(name, name.replace("_", " ").capitalize()), line["value"])
        for line in run.records("fit")
        if (name := line["statistic"]) and line["value"] is not None
    ]
    reading = "The saved model on its own training rows."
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
        pluck(top, "feature"), pluck(top, "importance"), spans, "Importance", rule("x", 0)
    )
    reading = (
        "How much the test error grows when a feature is shuffled, with two standard errors either "
        f"way. Correlated features share their credit.{first_of(len(records), 'features')}"
    )
    yield Figure("Permutation importances", reading, spec, "full")


@section.part("path")
def penalty(run: Source) -> Blocks:
    path = [step for step in run.records("path") if step["rmse"] is not None and step["alpha"] > 0]
    columns = {"x": pluck(path, "alpha"), "y": pluck(path, "rmse"), "terms": pluck(path, "nonzero")}
    columns["low"] = [step["rmse"] - (step["std_error"] or 0) for step in path]
    columns["high"] = [step["rmse"] + (step["std_error"] or 0) for step in path]
    x, y = amount("x", "alpha", type="log", nice=False), amount("y", "Inner RMSE")
    chosen = [
        rule("x", s["alpha"], color=ORANGE) | {"encoding": {"x": x}} for s in path if s["chosen"]
    ]
    band = {"type": "area", "color": BLUE, "opacity": 0.12, "tooltip": None}
    spec = chart(
        layer(band, columns, x=x, y=y | {"field": "low"}, y2={"field": "high"}),
        layer({"type": "line", "tooltip": None}, columns, x=x, y=y),
        layer({"type": "circle", "size": 14}, columns, x=x, y=y),
        *chosen,
        tips={"x": "alpha", "y": "Inner RMSE", "terms": "Non-zero terms"},
        zoom=True,
    )
    reading = "Error inside the training rows, with one standard error. The dashed line is the chosen alpha."
    yield Figure("Error along the penalty path", reading, spec)

    terms = grouped((r for r in shown_terms(run, "path_coefficients") if r["alpha"] > 0), "term")
    terms.pop("intercept", None)
    order = sorted(
        terms, key=lambda term: -max(abs(v or 0) for v in pluck(terms[term], "estimate"))
    )
    if order:
        lines = {
            f"{number}. {shortened(term, 16)}": (
                pluck(terms[term], "alpha"),
                pluck(terms[term], "estimate"),
            )
            for number, term in enumerate(order[:_NAMED_PATHS], start=1)
        }
        rest = [r for term in order[_NAMED_PATHS:MOST_LABELS] for r in terms[term]]
        y = amount("y", "Coefficient")
        others = layer(
            {"type": "line", "color": PALE, "strokeWidth": 1, "tooltip": None},
            {
                "x": pluck(rest, "alpha"),
                "y": pluck(rest, "estimate"),
                "line": [order.index(r["term"]) for r in rest],
            },
            x=x,
            y=y,
            detail={"field": "line"},
        )
        reading = f"A stronger penalty, to the right, shrinks the terms to zero.{first_of(len(order), 'terms')}"
        yield Figure(
            "Coefficients along the penalty path", reading, line_chart(lines, x, y, others, *chosen)
        )


@section.part("losses")
def losses(run: Source) -> Blocks:
    yield from loss_curves({"Model": run})


def loss_curves(runs: dict[str, Source]) -> Blocks:
    for column, title, name, reading in (
        ("loss", "Loss by epoch", "Training loss", "The curve should fall and then flatten."),
        (
            "distance",
            "Distance from the exact solution",
            "Distance",
            "A level floor is the noise of the steps.",
        ),
    ):
        lines, is_thinned = {}, False
        for label, run in runs.items():
            epochs, values = run.arrays("losses", "epoch", column)
            # Early epochs change the most, so they are kept most densely.
            at = np.unique(np.geomspace(1, len(epochs), _EPOCHS).round().astype(int) - 1)
            at = np.arange(len(epochs)) if len(epochs) <= _EPOCHS else at
            is_thinned |= len(at) < len(epochs)
            if len(at := at[np.isfinite(values[at])]):
                lines[label] = epochs[at], values[at]
        if lines:
            y = amount("y", name, **scale_for([v for _, values in lines.values() for v in values]))
            spec = line_chart(lines, amount("x", "Epoch", whole=True, nice=False), y)
            yield Figure(title, reading + " Later epochs are sampled." * is_thinned, spec)
