"""Single rows of a classifier: those at highest risk, and its most confident mistakes."""

from __future__ import annotations

from foldwise.core.lazy import np
from foldwise.core.wording import shown
from foldwise.report.blocks import Blocks, DataTable, Section
from foldwise.report.content.misses import id_columns, prediction_records
from foldwise.report.content.thresholds import class_codes
from foldwise.report.view import FolderView, Record, grouped
from foldwise.report.wording import shortened

section = Section("Fit", 42.3, lambda run: bool(run.classes))

_MISTAKES = 10
"""How many of the most confident mistakes are listed."""


@section.part("highest_risk", "predictions")
def highest_risk(run: FolderView) -> Blocks:
    [rows], records = run.arrays("predictions", "row"), []
    for row, reasons in grouped(run.records("highest_risk"), "row").items():
        [line] = run.table("predictions").slice(int(np.argmax(rows == row)), 1).to_pylist()
        records.append(
            {name: line[name] for name in (*id_columns(run), "row")}
            | {"probability": reasons[0]["probability"], "actual": line["actual"]}
            | {"main reasons": "; ".join(_reason(one) for one in reasons if one["feature"])}
        )
    caption = (
        f"The test rows with the highest probability of '{shortened(run.classes[-1], 30)}'. A "
        "reason is a value that raises the saved model's estimate for the row above the average "
        "row's, with how much it adds on the model's own scale, such as log odds. Reasons are not "
        "causes."
    )
    yield DataTable("The rows at highest risk", caption, records)


def _reason(reason: Record) -> str:
    value = "" if reason["value"] is None else f" = {shortened(reason['value'])}"
    return f"{shortened(reason['feature'])}{value} (+{shown(reason['contribution'], 2)})"


@section.part("predictions")
def confident_mistakes(run: FolderView) -> Blocks:
    actual = class_codes(run, "actual")
    columns = run.arrays("predictions", *(f"p_{label}" for label in run.classes))
    given = np.column_stack(columns)[np.arange(len(actual)), actual]
    wrong = np.flatnonzero(actual != class_codes(run, "predicted"))
    worst = wrong[np.argsort(given[wrong], kind="stable")[:_MISTAKES]]
    records = prediction_records(run, worst, "probability of the actual class", given)
    caption = "Check these rows in the data: a confident mistake is often a wrong label."
    yield DataTable("The most confident mistakes", caption, records)
