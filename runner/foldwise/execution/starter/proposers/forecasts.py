"""Proposing a forecast, for a table that has one row for each series and period."""

from __future__ import annotations

from foldwise.data.dataset import NUMBER_ROLES, Dataset
from foldwise.data.draft import Draft, Proposer
from foldwise.data.values.kinds import column_kind
from foldwise.forecasting.recipe import ForecastRecipe
from foldwise.forecasting.recognising import find_series, is_named_like_time
from foldwise.targets.base import TargetRequest
from foldwise.targets.choice import target_kind


class Forecasts(Proposer):
    """Writes a forecast if the table holds nothing but series, and otherwise offers one."""

    name = "forecast"
    position = 96

    def applies_to(self, dataset: Dataset) -> bool:
        keys = "user", "test_path", *NUMBER_ROLES, *dataset.outcome_keys
        return not any(getattr(dataset, key) for key in keys)

    def propose(self, draft: Draft) -> None:
        data, free = draft.data, draft.free_columns
        kinds = {name: column_kind(column) for name, column in free.items()}
        times = [name for name, kind in kinds.items() if kind == "date"]
        times += [n for n, kind in kinds.items() if kind == "number" and is_named_like_time(n)]
        found = find_series(data, [data.dataset.time] if data.dataset.time else times)
        if found is None or not target_kind(TargetRequest(data=data)).predicts_numbers:
            return
        layout, target = found.seen.layout, data.dataset.target
        is_plain = not found.other_columns(free)
        write = draft.set if is_plain else draft.offer
        if data.dataset.time is None:
            draft.remove("dataset.time")
            write("dataset.time", layout.time, "The periods of a forecast.")
        if data.dataset.group is None and layout.groups:
            groups = layout.groups[0] if len(layout.groups) == 1 else list(layout.groups)
            write("dataset.group", groups, "The series of a forecast.")
        step = f"The step is: {layout.calendar.step_name}."
        if not is_plain:
            model = ForecastRecipe.default_model
            offer = f"CHECK: to forecast {target} from its past, use this with the model {model}."
            draft.offer("forecast.horizon", found.horizon, f"{offer} {step}")
            return
        draft.lines = [n for n in draft.lines if not n.key.startswith(("model.", "features."))]
        if unused := [n for n in data.frame if n not in (target, layout.time, *layout.groups)]:
            draft.set("features.drop", unused, "These add nothing to a series' name and time.")
        draft.set("forecast.horizon", found.horizon, f"CHECK: how many periods to forecast. {step}")
        draft.set("question", f"What will {target} be in the next {found.horizon} periods?")
        draft.models = [ForecastRecipe.default_model]
