"""Find the class that runs a task. Checking a config does not wait for these imports."""

from __future__ import annotations

from typing import Any

from foldwise.task import Task


def task_type(name: str) -> type[Task[Any]]:
    """The class that runs recipes whose `task` is `name`. Raises KeyError for an unknown name."""
    if name == "tabular":
        from foldwise.tabular.task import TabularTask

        return TabularTask
    if name == "forecast":
        from foldwise.forecasting.task import ForecastTask

        return ForecastTask
    from foldwise.ratings.task import ClicksTask, RatingsTask

    tasks: dict[str, type[Task[Any]]] = {"ratings": RatingsTask, "clicks": ClicksTask}
    return tasks[name]
