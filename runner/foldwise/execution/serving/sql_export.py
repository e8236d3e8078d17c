"""A stored run as one SQL query, from raw columns to predictions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from foldwise.config.building import build
from foldwise.core.columns import present, resolve
from foldwise.core.errors import InputError
from foldwise.core.own_code import trusting
from foldwise.core.results import State
from foldwise.core.sql.dialects import Dialect, no_sql
from foldwise.core.sql.select import select
from foldwise.core.sql.values import Query, plain
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.sql.table import SqlTable
from foldwise.execution.code.stored import code_to_predict
from foldwise.execution.serving.predict import Predictor, predicting_run, saved_model
from foldwise.execution.serving.sql_check import Agreement, check, example_rows
from foldwise.store.folder import Folder
from foldwise.tabular.saved import SavedTabular
from foldwise.tabular.sql.pipeline import prediction
from foldwise.version import __version__


class Export(NamedTuple):
    sql: str
    inputs: dict[str, str]
    """The kind of each column that the table `input` needs."""
    outputs: list[str]
    agreement: Agreement


def export_sql(
    folder: Folder, dialect: str, keep: Sequence[str] | None = None, trust: bool = False
) -> Export:
    """Write the query of a run, or of a sweep's best run, and check it against `predict`.

    `keep` names columns of `input` to return too. By default that is `dataset.id`, if there is one.
    """
    run, query = predicting_run(folder), Query(Dialect.named(dialect))
    state = run.state("cleaning")
    with trusting(trust), code_to_predict(run, trust).imported():
        saved = saved_model(run, trust)
        if not isinstance(saved, SavedTabular):
            raise no_sql(
                f"A run of the task '{run.manifest['task']}'",
                "Only a model that predicts each row from its own columns can. Write this run's "
                "predictions to a file, and load that into the database.",
            )
        needed = {raw for name in saved.columns for raw in state["origins"][name]}
        inputs = {name: kind for name, kind in state["kinds"].items() if name in needed}
        kept = {
            name: query.input(name, "text").named(f"kept {name}")
            for name in _kept(keep, state, run.config["dataset"].get("id"))
        }
        table = SqlTable.read(query, state, inputs)
        query.begin("cleaned")
        cleaning = build(Cleaning, run.config.get("cleaning"), "cleaning")
        for rule, learnt in zip(cleaning.rules, state["learnt"], strict=True):
            rule.to_sql(table, learnt)
        outputs = prediction(saved, query, table.finished(saved.columns))
    if clashes := kept.keys() & outputs.keys():
        raise InputError(f"--keep {min(clashes)} has the name of a result. Keep another column.")

    body = select(query, kept | outputs)
    rows = example_rows(run, query, inputs, dict.fromkeys([*inputs, *kept]))
    predictor = Predictor(run, trust)
    agreement = check(body, query.dialect, rows, list(outputs), predictor, saved.rule.threshold)
    return Export(_heading(run, query.dialect, inputs) + body, inputs, [*kept, *outputs], agreement)


def _kept(keep: Sequence[str] | None, state: State, identifier: str | None) -> list[str]:
    columns = state["kinds"]
    if keep is None:
        return sorted(present(filter(None, [identifier]), columns))
    # The table may have a key that the training file lacked.
    names = (
        resolve([name], columns, "--keep")[0] if present([name], columns) else name for name in keep
    )
    if odd := [name for name in keep if not name or not name.isprintable()]:
        raise InputError(f"--keep {odd[0]!r} is not the name of a column.")
    return list(dict.fromkeys(names))


def _heading(run: Folder, dialect: Dialect, inputs: Mapping[str, str]) -> str:
    """The comment that says what the query predicts, and what it needs."""
    dataset = run.config["dataset"]
    lines = [
        f"Predicts {plain(str(dataset['target']))} with the run {plain(run.path.resolve().name)}. "
        f"Written by foldwise {__version__}.",
        f"For {dialect.requires}.",
        "It gives a row for each row of a table or view named input, which needs these columns:",
        *(f"  {dialect.identifier(name)}: {kind}" for name, kind in inputs.items()),
    ]
    if dataset.get("joins") or dataset.get("query"):
        lines.append("The query joins nothing: input must be the table after any joins or query.")
    return "".join(f"-- {' '.join(line.splitlines())}\n" for line in lines)
