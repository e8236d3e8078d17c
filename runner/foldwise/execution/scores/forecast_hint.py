"""Pointing a tabular run to `forecast.horizon`, if its question is plainly a forecast."""

from __future__ import annotations

import re

from foldwise.core.columns import present
from foldwise.core.fixes import Fix
from foldwise.core.lazy import np, pd
from foldwise.core.messages import AggregateFinding
from foldwise.core.results import Output
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import NUMBER_ROLES
from foldwise.data.values.kinds import column_kinds
from foldwise.execution.experiment import Experiment
from foldwise.forecasting.recognising import FoundSeries, find_series
from foldwise.tabular.recipe import TabularRecipe
from foldwise.targets.base import Target
from foldwise.task import Evaluation

_ASKS_FOR_FORECAST = re.compile(
    r"\bforecast|\b(next|coming) (\w+ )?(hour|day|week|month|quarter|year)s?\b|\btomorrow\b", re.I
)


def forecast_hint(
    experiment: Experiment, data: Cleaned, target: Target, evaluation: Evaluation
) -> Output:
    """A finding if the rows are regular series, and the run would be better made as a forecast."""
    recipe, dataset = experiment.recipe, data.dataset
    is_barred = any(getattr(dataset, key) for key in (*NUMBER_ROLES, "test_path"))
    if not isinstance(recipe, TabularRecipe) or recipe.asks_for_estimates or is_barred:
        return Output()
    dates = [name for name, kind in column_kinds(data.frame).items() if kind == "date"]
    times = [dataset.time] if dataset.time else dates[:2]
    if not target.predicts_numbers or not (found := find_series(data, times)):
        return Output()
    use, layout = recipe.column_use, found.seen.layout
    used = set(data.frame) if use.only is None else present(use.only, data.frame)
    used -= {*present(use.unused, data.frame), *data.row_names, dataset.id}
    if _ASKS_FOR_FORECAST.search(experiment.question):
        reason = "The question asks for a forecast"
    elif not found.other_columns(used):
        reason = "The rows are series with nothing to predict from but their time"
    elif _loses_to_last_season(found, evaluation):
        reason = "Repeating each series' last season has smaller errors than this model"
    else:
        return Output()
    fix = Fix.setting("forecast.horizon", found.horizon) + Fix.setting("model", "combination")
    if dataset.time is None or experiment.split.name != "time":
        fix += Fix.setting("dataset.time", layout.time) + Fix.setting("split", "time")
    if dataset.group is None and layout.groups:
        fix += Fix.setting("dataset.group", list(layout.groups))
    template = (
        f"{reason}, and this run does not use a series' own past values. To forecast from those, "
        "with a backtest and intervals, use {fix}."
    )
    return Output(findings=[AggregateFinding("looks_like_forecast", template, fix=fix)])


def _loses_to_last_season(found: FoundSeries, evaluation: Evaluation) -> bool:
    """Whether the value of one season before is nearer to the test rows than the model is."""
    seen, rows = found.seen, evaluation.rows
    if found.season == 1 or not evaluation.is_ordered:
        return False
    before = pd.Index(seen.cells).get_indexer(seen.cells[rows] - found.season)
    is_paired = (before >= 0) & (seen.periods[rows] >= found.season)
    ours, theirs = (
        np.abs(seen.actual[rows] - predicted)[is_paired].sum()
        for predicted in (evaluation.predictions["predicted"], seen.actual[before])
    )
    return bool(theirs < ours)
