"""specifications.csv: the coefficients of several runs side by side, as in a regression table."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from foldwise.core.lazy import pa
from foldwise.core.results import Table
from foldwise.store.folder import Folder

MOST_RUNS = 20
"""The most runs that get a column, so that the table stays readable."""
_BY_TERM = ("estimate", "std_error", "p_value", "ratio", "ratio_lower", "ratio_upper")
_FIT = ("rows", "events", "groups", "r2", "within_r2", "pseudo_r2")
_FOOTER = ("model", "target", "quantile", *_FIT, "footer", "absorbed", "errors", "test")


class _Line(NamedTuple):
    """The labels of one line of the table."""

    term: str | None
    """The coefficient's term. In the footer, any label, absorbed column or metric."""
    reference: str | None
    statistic: str


def specifications(paths: Mapping[int, Path], metric: str) -> dict[str, Table]:
    """Tabulate the first `MOST_RUNS` runs. Returns no table unless two have coefficients."""
    runs = {number: Folder(paths[number]) for number in sorted(islice(paths, MOST_RUNS))}
    columns = {
        f"run {number}": _coefficients(run) | _footer(run, metric)
        for number, run in runs.items()
        if "coefficients" in run.table_names
    }
    if len(columns) < 2:
        return {}
    lines = list(dict.fromkeys(line for column in columns.values() for line in column))
    lines.sort(key=_order)
    table = dict(zip(_Line._fields, zip(*lines, strict=True), strict=True))
    table |= {name: tuple(_text(own.get(line)) for line in lines) for name, own in columns.items()}
    return {"specifications": {name: pa.array(cells, "string") for name, cells in table.items()}}


def _coefficients(run: Folder) -> dict[_Line, object]:
    cells: dict[_Line, object] = {}
    for row in run.arrow("coefficients").to_pylist():
        term = row["term"] if row.get("class") is None else f"{row['class']}: {row['term']}"
        while _Line(term, row.get("reference"), "estimate") in cells:
            term += "'"  # A column may be named `intercept`.
        cells |= {_Line(term, row.get("reference"), n): row[n] for n in _BY_TERM if n in row}
    return cells


def _footer(run: Folder, metric: str) -> dict[_Line, object]:
    model, target = run.config["model"], run.config["dataset"]["target"]
    scale = run.config["features"]["target_transform"]
    fit = _values(run, "fit", "statistic", "value")
    facts = {
        "model": model["name"],
        "target": target if scale == "none" else f"{scale}({target})",
        **{name: fit.get(name) for name in ("quantile", *_FIT)},
        "errors": run.summary_by_key.get("standard_errors"),
    }
    cells = {_Line(None, None, name): value for name, value in facts.items()}
    own = _values(run, "footer", "label", "text")
    own |= {"Stratified by": ", ".join(model.get("strata") or ()) or None}
    cells |= {_Line(label, None, "footer"): text for label, text in own.items()}
    cells |= {_Line(column, None, "absorbed"): "yes" for column in model.get("absorb") or ()}
    for score in run.arrow("metrics").to_pylist():
        is_wanted = score["metric"] in (metric, run.metric_names[0])
        if is_wanted and (score["predictor"], score["part"]) == ("model", "test"):
            cells[_Line(score["metric"], None, "test")] = score["value"]
    return {line: value for line, value in cells.items() if value is not None}


def _values(run: Folder, table: str, key: str, value: str) -> dict[str, object]:
    rows = run.arrow(table).to_pylist() if table in run.table_names else []
    return {row[key]: row[value] for row in rows}


def _order(line: _Line) -> int:
    """The terms as they first appear, then the intercept, then the footer."""
    if line.statistic in _BY_TERM:
        return -1 if line.term == "intercept" else -2
    return _FOOTER.index(line.statistic)


def _text(value: object) -> str | None:
    """Format a cell as text, at full precision, since a column mixes words and numbers."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return None if value is None else str(value)
