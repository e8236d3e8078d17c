"""The saved model's coefficients, tests and fit statistics, and the progress of its fitting."""

from __future__ import annotations

from foldwise.core.lazy import np
from foldwise.core.wording import counted, listed, shown
from foldwise.report.blocks import Answer, Answers, Blocks, DataTable, Figure, Panel, Section
from foldwise.report.content.drivers import drivers
from foldwise.report.content.estimates import (
    by_feature,
    effect_chart,
    effect_lines,
    effect_subject,
    fitted_scale,
    leads_with_estimates,
    plain_slopes,
)
from foldwise.report.drawing.charts import (
    MAX_LABELS,
    bar_chart,
    interval_chart,
    line_chart,
    ribbon,
    rule,
    truncation_note,
)
from foldwise.report.drawing.theme import BLUE, GREY, PALE
from foldwise.report.drawing.vega import (
    Spec,
    chart,
    layer,
    line_mark,
    scale_for,
    x_axis,
    y_axis,
)
from foldwise.report.glossary import STATISTICS, scale_words
from foldwise.report.privacy import AggregateView
from foldwise.report.view import FolderView, Record, chart_columns, grouped, pluck
from foldwise.report.wording import quoted, shortened, term_label

section = Section("Model", 20)

_NAMED_PATHS = 6
"""How many coefficient paths get a colour and a place in the legend."""
_EPOCHS = 200
"""The most points on a loss curve."""
_TERM_FIGURES = (
    "alpha", "class", "effect", "estimate", "lower", "p_value", "ratio", "ratio_lower",
    "ratio_upper", "standardised", "std_error", "t", "term", "upper", "vif",
)  # fmt: skip
"""The columns of a table of terms that are shown when rows are withheld."""


@section.aggregate("coefficients")
def standardised(run: FolderView) -> Blocks:
    """Chart the slopes that can be read alone, in the order of the table of drivers."""
    ranked = drivers(run)
    ranks = {driver.feature: rank for rank, driver in enumerate(ranked)}
    collinear = {name for d in ranked if d.collinear for name in (d.feature, *d.collinear)}
    nonzero = [term for term in run.records("coefficients") if term["standardised"]]
    slopes = plain_slopes(run)
    terms = [t for t in nonzero if t["term"] in slopes and slopes[t["term"]] not in collinear]
    terms.sort(key=lambda t: (ranks.get(slopes[t["term"]], len(ranks)), -abs(t["standardised"])))
    if not (top := terms[:MAX_LABELS]):
        return
    spans = [_standardised_interval(term) for term in top]
    colours = [GREY if (term["p_value"] or 0) >= 0.05 else BLUE for term in top]
    title, values = f"Change in {fitted_scale(run)}", pluck(top, "standardised")
    labels = list(map(_term_label, top))
    spec = interval_chart(labels, values, spans, title, rule("x", 0), colours=colours)
    caption = (
        "The effect of one standard deviation of each number, with the other terms held equal."
    )
    if run.has("importances"):
        caption += " They are in the order of their importance."
    if any(low is not None for low, _ in spans):
        caption += " Lines are 95% intervals, grey if they include zero."
    if len(terms) < len(nonzero):
        caption += (
            " Levels, curves, products and collinear columns cannot be read in this way, so they "
            "are only in the table."
        )
    caption += f"{_reference_class(run)} {truncation_note(len(terms), 'numbers')}"
    yield Figure("Standardised coefficients", caption, spec, "full")


@section.aggregate("coefficients")
def levels(run: FolderView) -> Blocks:
    if leads_with_estimates(run):
        title = f"Change in {fitted_scale(run)}"
        panels = [
            Panel(effect_chart(own, title), name, truncation_note(len(own), "levels"))
            for name, own in by_feature(effect_lines(run, "coefficients")).items()
            if own[0].level is not None
        ]
        caption = "Each level against the reference level, which is at 0, with 95% intervals."
        yield Figure(
            "Coefficients of the levels", caption, panels, "half" if panels[1:] else "full"
        )


def _reference_class(run: FolderView) -> str:
    """A caption sentence on the class that the others' coefficients are measured against."""
    listed_classes = {term.get("class") for term in run.records("coefficients")}
    others = [label for label in run.classes if label not in listed_classes]
    if None in listed_classes or len(others) != 1:
        return ""
    return f" Each class is measured against {quoted(others[0])}."


def _term_label(term: Record) -> str:
    name = term_label(term["term"])
    return name if term.get("class") is None else f"{term['class']}: {name}"


def _standardised_interval(term: Record) -> tuple[float | None, float | None]:
    """A coefficient's confidence interval, for one standard deviation of its term."""
    if term["lower"] is None:
        return None, None
    deviation = term["standardised"] / term["estimate"]
    return term["lower"] * deviation, term["upper"] * deviation


@section.aggregate("coefficients")
def coefficients(run: FolderView) -> Blocks:
    records = run.records("coefficients")
    caption = f"The saved model, {_units(run)}.{_reference_class(run)}"
    if any(term.get("reference") for term in records):
        caption += " A level is measured against its reference level."
    if any(len(run.terms.get(term["term"], ())) > 1 for term in records):
        caption += (
            " The coefficient of a column that is in an interaction is not its average effect."
        )
    if "imputation" in run.folder.summary_by_key:
        caption += (
            " Some values are missing, so the estimates are pooled over multiple imputations."
        )
    if not run.shows_rows:
        caption += " Terms that may describe a person or a rare level are withheld."
    if any(term.get("ratio") for term in records):
        multiplied = run.words.get("ratio", "odds" if run.classes else "mean")
        caption += f" A ratio is what one unit multiplies the {multiplied} by."
    kept = [term for term in records if term["estimate"] != 0 or term["std_error"] is not None]
    if zeros := len(records) - len(kept):
        caption += f" Left out: {counted(zeros, 'term')} at zero."
    yield DataTable("Coefficients", caption, kept)


def _units(run: FolderView) -> str:
    """Say which transforms the coefficients are measured after, as the end of a sentence."""
    changes = []
    if (transform := run.setting("features.target_transform")) != "none":
        changes.append(f"the {transform} of the target")
    if logged := run.setting("features.log1p"):
        changes.append(f"the log1p of {listed(logged)}")
    if (scale := run.setting("features.scale")) != "none":
        changes.append(f"{scale} scaling")
    return f"with {' and '.join(changes)}" if changes else "in the columns' own units"


@section.aggregate("fit")
def summary(run: FolderView) -> Blocks:
    rows = [
        line | {"statistic": STATISTICS.get(name, _in_words(name))}
        for line in run.records("fit")
        if (name := line["statistic"]) and line["value"] is not None
    ]
    caption = f"The saved model on its own training rows. {scale_words(run)}"
    if run.records("fit", statistic="breusch_pagan"):
        caption += (
            " A small Breusch-Pagan p-value means that the spread of the residuals is unequal. The "
            "default standard errors allow for that, and classic ones do not."
        )
    yield DataTable("Fit statistics", caption, rows, layout="half")


def _in_words(statistic: str) -> str:
    """Turn `group_sd(Days)` into `Group sd (Days)`, leaving the column's name unchanged."""
    name, bracket, columns = statistic.partition("(")
    return f"{name.replace('_', ' ').capitalize()} {bracket}{columns}".strip()


@section.aggregate("joint_tests")
def joint_tests(run: FolderView) -> Blocks:
    caption = "Whether a text column matters, taking all of its levels together."
    yield DataTable("Joint F tests", caption, run.records("joint_tests"), layout="half")


@section.aggregate("feature_tests")
def feature_tests(run: FolderView) -> Blocks:
    caption = "Whether a column matters, taking all of its terms together."
    yield DataTable("Tests of each column", caption, run.records("feature_tests"), layout="half")


@section.aggregate("marginal_effects")
def marginal_effects(run: FolderView) -> Blocks:
    if effect_lines(run, "marginal_effects") != effect_lines(run, "coefficients"):
        caption = (
            f"How far one unit of each number, or each level against its reference, moves "
            f"{effect_subject(run)}. It is averaged over the training rows, through any curves and "
            "interactions."
        )
        yield DataTable("Average marginal effects", caption, run.records("marginal_effects"))


@section.aggregate("members")
def members(run: FolderView) -> Blocks:
    metric = run.metric_of("members")
    records = [
        {
            "member": one["member"],
            f"inner {metric.label}": one[metric.name],
            "weight": one["weight"],
        }
        for one in sorted(run.records("members"), key=lambda one: -one["weight"])
    ]
    caption = "The models that were averaged. A member's score is what it would reach alone."
    yield DataTable("Members", caption, records, mark="weight", layout="half")


@section.answers("members", position=80, is_aggregate=True)
def against_linear_member(run: FolderView) -> Answers:
    metric = run.metric_of("members")
    if not (tested := run.scores().get(metric.name)):
        return
    for linear in run.records("members", member="linear"):
        ours, theirs, error = tested["value"], linear[metric.name], tested["std_error"] or 0
        gain = metric.loss(theirs) - metric.loss(ours)
        verdict = (
            "beats"
            if gain > error
            else "loses to"
            if -gain > error
            else "is within a standard error of"
        )
        yield Answer(
            "Against linear",
            f"The ensemble's test {metric.label} of {shown(ours)} {verdict} its linear member's "
            f"{shown(theirs)}, which was measured on inner folds.",
        )


@section.aggregate("smoothness")
def smoothness(run: FolderView) -> Blocks:
    lines = sorted(run.records("smoothness"), key=lambda line: -line["degrees_of_freedom"])
    top = lines[:MAX_LABELS]
    spec = bar_chart(pluck(top, "feature"), pluck(top, "degrees_of_freedom"), "Degrees of freedom")
    note = truncation_note(len(lines), "features")
    caption = f"1 is a straight line, and more is a curvier one. {note}"
    yield Figure("Smoothness of each curve", caption, spec)


def _alpha_axis(run: FolderView) -> tuple[Spec, Spec]:
    """The axis of a penalty path, and a guide at the chosen alpha."""
    [chosen] = run.records("penalty_path", chosen=True)
    return x_axis("alpha", type="log"), rule("x", chosen["alpha"]) if chosen["alpha"] else {}


@section.aggregate("penalty_path")
def penalty_error(run: FolderView) -> Blocks:
    metric = run.metric_of("penalty_path")
    name, title = metric.name, f"Inner {metric.label}"
    path = [
        step for step in run.records("penalty_path") if step[name] is not None and step["alpha"]
    ]
    columns = chart_columns(path, x="alpha", y=name, terms="nonzero")
    low, high = ([s[name] + sign * (s["std_error"] or 0) for s in path] for sign in (-1, 1))
    (x, chosen), y = _alpha_axis(run), y_axis(title)
    spec = chart(
        layer({"type": "circle", "size": 14}, columns, x=x, y=y),
        layer(line_mark(), columns, x=x, y=y),
        ribbon(columns["x"], low, high, x),
        chosen,
        tips={"x": "alpha", "y": title, "terms": "Non-zero terms"},
        zoom=True,
    )
    caption = "Error on the inner folds, ± one standard error. The dashed line is the chosen alpha."
    yield Figure("Error along the penalty path", f"{caption} {scale_words(run)}", spec)


@section.aggregate("penalty_path", "path_coefficients")
def penalty_coefficients(run: FolderView) -> Blocks:
    steps = (s | {"term": _term_label(s)} for s in run.records("path_coefficients") if s["alpha"])
    paths = list(grouped(steps, "term").values())
    if not paths:
        return
    [alpha] = pluck(run.records("penalty_path", chosen=True), "alpha")
    paths.sort(key=lambda path: [-abs(s["standardised"]) for s in path if s["alpha"] <= alpha])
    lines = {}
    for number, path in enumerate(paths[:_NAMED_PATHS], start=1):
        label = f"{number}. {shortened(path[0]['term'], 16)}"
        lines[label] = pluck(path, "alpha"), pluck(path, "standardised")
    (x, chosen), y = _alpha_axis(run), y_axis("Standardised coefficient")
    rest = [s | {"line": n} for n, path in enumerate(paths[_NAMED_PATHS:MAX_LABELS]) for s in path]
    columns = chart_columns(rest, "line", x="alpha", y="standardised")
    faint = layer(line_mark(color=PALE, strokeWidth=1), columns, x=x, y=y, detail={"field": "line"})
    spec = line_chart(lines, x, y, faint, chosen)
    caption = "A stronger penalty shrinks the terms. The largest at the chosen alpha are named."
    yield Figure("Coefficients along the penalty path", f"{caption} {scale_words(run)}", spec)


@section.aggregate("losses")
def losses(run: FolderView) -> Blocks:
    yield from loss_curves({"Model": run})


def loss_curves(runs: dict[str, FolderView]) -> Blocks:
    """Chart each run's training loss, and its distance from the exact solution, by epoch."""
    if runs:
        is_long = any(len(run.table("losses")) > _EPOCHS for run in runs.values())
        note = "Later epochs are sampled." if is_long else ""
        caption = f"The curve should fall and then flatten. {note}"
        yield Figure("Loss by epoch", caption, _by_epoch(runs, "loss", "Training loss"))
        caption = f"How far the slopes are from least squares. A floor is the steps' noise. {note}"
        spec = _by_epoch(runs, "distance", "Distance")
        yield Figure("Distance from the exact solution", caption, spec)


def _by_epoch(runs: dict[str, FolderView], column: str, title: str) -> Spec:
    lines = {}
    for label, run in runs.items():
        epochs, values = run.arrays("losses", "epoch", column)
        at = np.arange(len(epochs))
        if len(at) > _EPOCHS:  # Early epochs change the most, so they are kept most densely.
            at = np.unique(np.geomspace(1, len(at), _EPOCHS).round().astype(int) - 1)
        lines[label] = epochs[at], values[at]
    y = y_axis(title, **scale_for([value for _, own in lines.values() for value in own]))
    is_long = max(epochs[-1] for epochs, _ in lines.values()) > _EPOCHS
    x = x_axis("Epoch (log)", type="symlog") if is_long else x_axis("Epoch", whole=True)
    return line_chart(lines, x, y)


def _shown_terms(view: AggregateView, records: list[Record]) -> list[Record]:
    """Keep the terms that may be named, and name a reference level only if it is common."""
    terms = set(pluck(records, "term"))
    hidden = view.withheld_terms(terms)
    sources = (source for term in terms for source in view.terms.get(term, ()))
    by_input = grouped((source for source in sources if source["level"] is not None), "input")
    for column, facts in view.cleaned_columns().items():
        own = by_input.get(column, [])
        levels = set(pluck(own, "level"))
        # If the reference level is rare, every figure that is measured from it gives it away.
        if 0 < len(levels) < facts["distinct"] and view.common_levels.get(column, set()) <= levels:
            hidden |= {*pluck(own, "term"), "intercept"}

    def reference(record: Record) -> str | None:
        level: str | None = record.get("reference")
        column = view.terms[record["term"]][0]["input"] if record["term"] in view.terms else ""
        return level if level in view.common_levels.get(column, ()) else None

    return [
        {name: record.get(name) for name in _TERM_FIGURES} | {"reference": reference(record)}
        for record in records
        if record["term"] not in hidden
    ]


section.allow(
    "feature_tests", "fit", "joint_tests", "losses", "members", "penalty_path", "smoothness"
)
section.allow(
    "coefficients", "marginal_effects", "path_coefficients", keep=_shown_terms, names_classes=True
)
