"""A stored run as one SQL query, from raw columns to predictions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from foldwise.config.building import build
from foldwise.config.limits import Limits
from foldwise.core.columns import matching, present
from foldwise.core.errors import InputError
from foldwise.core.own_code import trusting
from foldwise.core.results import State
from foldwise.core.sql.dialects import Dialect, no_sql
from foldwise.core.sql.select import select
from foldwise.core.sql.values import Query, plain
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.dataset import Dataset
from foldwise.data.loading.new_rows import load_new
from foldwise.data.sql.table import SqlTable
from foldwise.execution.code.stored import code_to_predict
from foldwise.execution.serving.predict import predicting_run, saved_model
from foldwise.execution.serving.sql_check import Agreement, check, example_rows
from foldwise.store.folder import Folder
from foldwise.tabular.saved import SavedTabular
from foldwise.tabular.sql.pipeline import prediction
from foldwise.version import __version__

JOINS_NOTICE = (
    "The query joins nothing. Give it the joined columns as they are before the cleaning rules, "
    "under the names that `foldwise prepare` shows."
)
_MOST_TRIED = 5
"""How many of a sweep's leading runs are tried, to name one that can be exported."""


class Export(NamedTuple):
    sql: str
    inputs: dict[str, str]
    """The kind of each column that the table `input` needs."""
    joined: list[str]
    """Those of them that `dataset.joins` made, and that the query does not."""
    outputs: list[str]
    agreement: Agreement


def export_sql(
    folder: Folder, dialect: str, keep: Sequence[str] | None = None, trust: bool = False
) -> Export:
    """Write the query of a run, or of a sweep's best run, and check it against `predict`.

    `keep` names columns of `input` to return too. By default those are `dataset.id`, or else the
    keys by which events were joined.
    """
    run = predicting_run(folder)
    try:
        return _export(run, dialect, keep, trust)
    except InputError as error:
        ranked = [] if run is folder else folder.arrow("leaderboard").to_pylist()
        for line in ranked[1:_MOST_TRIED]:
            with suppress(InputError):
                _export(other := folder.run(line["run"]), dialect, keep, trust)
                break
        else:
            raise
        raise InputError(
            f"{error} Or export {other.path}, the sweep's best run that can be written as SQL."
        ) from None


def _export(run: Folder, dialect: str, keep: Sequence[str] | None, trust: bool) -> Export:
    query = Query(Dialect.named(dialect))
    with trusting(trust), code_to_predict(run, trust).imported():
        saved = saved_model(run, trust)
        if not isinstance(saved, SavedTabular):
            raise no_sql(
                f"A run of the task '{run.manifest['task']}'",
                "Only a model that predicts each row from its own columns can. Write this run's "
                "predictions to a file, and load that into the database.",
            )
        state, joined = _as_one_table(run.state("cleaning"))
        cleaning = build(Cleaning, run.config.get("cleaning"), "cleaning")
        needed = {raw for name in saved.columns for raw in state["origins"][name]}
        inputs = {name: kind for name, kind in state["kinds"].items() if name in needed}
        kept = {
            name: query.input(name, "text").named(f"kept {name}")
            for name in _kept(keep, state, build(Dataset, run.config["dataset"], "dataset"))
        }
        table = SqlTable.read(query, state, inputs)
        query.begin("cleaned")
        for rule, learnt in zip(cleaning.rules, state["learnt"], strict=True):
            rule.to_sql(table, learnt)
        outputs = prediction(saved, query, table.finished(saved.columns))
        if clashes := kept.keys() & outputs.keys():
            raise InputError(
                f"--keep {min(clashes)} has the name of a result. Keep another column."
            )
        body = select(query, kept | outputs)

        limits = build(Limits, run.config.get("limits"), "limits")
        agreement = check(
            body,
            query.dialect,
            example_rows(run, query, inputs, kept),
            saved,
            lambda rows: load_new(
                rows[list(inputs) or rows.columns], cleaning, state, saved.columns, limits
            ),
        )
    joined = [name for name in inputs if name in joined]
    sql = _heading(run, query.dialect, inputs, joined) + body
    return Export(sql, inputs, joined, [*kept, *outputs], agreement)


def _as_one_table(state: State) -> tuple[State, list[str]]:
    """The cleaning's `state` as if the file had held the joined columns, and their names."""
    if not (joins := state.get("joins")):
        return state, []
    # A count may really be 999, so a summary has no range to tell codes for a gap by.
    ranges = {n: ends for n, ends in state["ranges"].items() if n not in joins["summaries"]}
    whole = {key: value for key, value in state.items() if key != "joins"}
    return whole | {"kinds": state["kinds"] | joins["kinds"], "ranges": ranges}, list(
        joins["kinds"]
    )


def _kept(keep: Sequence[str] | None, state: State, dataset: Dataset) -> list[str]:
    columns = state["kinds"]
    if keep is None:
        histories = [name for join in dataset.joins if join.is_history for name in join.key]
        return sorted(present([dataset.id] if dataset.id else histories, columns))
    if odd := [name for name in keep if not name or not name.isprintable()]:
        raise InputError(f"--keep {odd[0]!r} is not the name of a column.")
    # The table may have a key that the training file lacked.
    return list(dict.fromkeys(min(own or [name]) for name, own in matching(keep, columns).items()))


def _heading(run: Folder, dialect: Dialect, inputs: Mapping[str, str], joined: list[str]) -> str:
    """The comment that says what the query predicts, and what it needs."""
    dataset = run.config["dataset"]
    lines = [
        f"Predicts {plain(str(dataset['target']))} with the run {plain(run.path.resolve().name)}. "
        f"Written by foldwise {__version__}.",
        f"For {dialect.requires}.",
        "It gives a row for each row of a table or view named input, which needs these columns:",
    ]
    for name, kind in inputs.items():
        lines.append(f"  {dialect.identifier(name)}: {kind}" + ", joined" * (name in joined))
    if joined:
        lines.append(JOINS_NOTICE)
    if dataset.get("query"):
        lines.append("The run read the result of dataset.query, so input must be that result too.")
    return "".join(f"-- {' '.join(line.splitlines())}\n" for line in lines)
