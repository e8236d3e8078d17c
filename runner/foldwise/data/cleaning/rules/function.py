"""A plain function `f(frame, **arguments)` as a cleaning rule."""

from __future__ import annotations

from collections.abc import Collection

from foldwise.config.calls import Call
from foldwise.config.limits import Limits
from foldwise.core.columns import present
from foldwise.core.errors import InputError
from foldwise.core.lazy import pd
from foldwise.core.messages import AggregateFinding
from foldwise.core.results import State
from foldwise.core.sql.dialects import no_sql
from foldwise.data.cleaning.base import Rule, RuleContext, RuleEffect, written
from foldwise.data.cleaning.frame_function import FrameFunction
from foldwise.data.cleaning.probing import probe, stand_in
from foldwise.data.sql.table import SqlTable


class FunctionRule(Call, Rule):
    """A function that takes the table and returns it changed. Other keys are its arguments."""

    def __post_init__(self) -> None:
        vars(self)["name"] = self.short_name

    def admit(self, limits: Limits, key: str) -> None:
        self._function(key)

    def apply(self, frame: pd.DataFrame, context: RuleContext) -> RuleEffect:
        function = self._function(context.key)
        target = present(filter(None, [context.conventions.dataset.target]), frame.columns)
        if context.predicting:
            return _replayed(function, frame, context.learnt["use"], context.learnt["target"])
        result = function(frame)
        context.learn("target", lambda: sorted(target))
        use = context.learn("use", lambda: probe(function, frame, result))
        if use["reads_other_rows"]:
            template = (
                "The rule `{rule}` gives a row values that depend on other rows. It runs before "
                "the split, so test rows had a say, and `predict` will use the other rows of the "
                "new file. Move anything that is learnt from the data to features.transformers."
            )
            context.findings.append(AggregateFinding("reads_other_rows", template, rule=str(self)))
        return _effect(function, frame, result, use, use["sources"])

    def reads_other_rows(self, learnt: State) -> bool:
        return bool(learnt["use"].get("reads_other_rows"))

    def to_sql(self, table: SqlTable, learnt: State) -> None:
        """The function is no obstacle unless the model needs a column that it computes."""
        for name in learnt["use"]["sources"]:
            table.columns[name] = no_sql(
                f"The function {self._target_}, which computes '{name}',",
                "Use a `derive` rule in its place, or apply it to the data before training.",
            )

    def _function(self, key: str) -> FrameFunction:
        # Overrides call the rule `cleaning.rules.0`, so messages about its arguments do too.
        place = key.rpartition("].")[0].replace("[", ".")
        return FrameFunction(self.bound(place, ("frame",)), f"{place} ({self._target_})")

    def __str__(self) -> str:
        arguments = "; ".join(f"{name} {written(value)}" for name, value in self.arguments.items())
        return f"{self._target_}: {arguments}" if arguments else self._target_


def _replayed(
    function: FrameFunction, frame: pd.DataFrame, use: State, target: Collection[str]
) -> RuleEffect:
    """Apply the function to new rows, which may lack columns and must not be dropped."""
    lacking = [name for name in use["reads"] if name not in frame]
    computable = [name for name, own in use["sources"].items() if set(own).isdisjoint(lacking)]
    complete = frame.assign(**{name: stand_in(use, name, frame.index) for name in lacking})
    complete = complete[[name for name in use["columns"] if name in complete]]
    result = function(complete)
    effect = _effect(function, frame, result, use, computable)
    if not len(dropped := complete.drop(result.index)):
        return effect
    # A dropped row has no output. It may get one if the columns that the filter reads are replaced.
    needed = {
        source for name in computable if name not in target for source in use["sources"][name]
    }
    filters = [name for name in use["filters"] if name not in needed]
    stand_ins = {name: stand_in(use, name, dropped.index) for name in filters}
    rescued = function(dropped.assign(**stand_ins)) if filters else result.iloc[:0]
    sound = [name for name in computable if set(use["sources"][name]).isdisjoint(filters)]
    values = pd.concat([result[computable], rescued[sound]]) if len(rescued) else result
    columns = {name: values[name].reindex(frame.index) for name in computable}
    return effect._replace(columns=columns, uncomputed=dropped.index.difference(rescued.index))


def _effect(
    function: FrameFunction,
    frame: pd.DataFrame,
    result: pd.DataFrame,
    use: State,
    outputs: Collection[str],
) -> RuleEffect:
    """The difference that the function made, given the `outputs` that it could compute."""
    for name in (name for name in outputs if name not in result):
        raise InputError(
            f"{function.label} made the column '{name}' from the training file, but not from these "
            "rows. Make it return the same columns for any rows. foldwise encodes text by itself."
        )
    stale = [name for name in use["sources"] if name not in outputs]
    return RuleEffect(
        columns={name: result[name].reindex(frame.index) for name in outputs},
        keep=frame.index.isin(result.index),
        inputs=tuple(name for name in use["filters"] if name in frame),
        sources={name: tuple(use["sources"][name]) for name in outputs},
        removed=tuple(name for name in (*use["removed"], *stale) if name in frame),
    )
