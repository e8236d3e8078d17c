"""The config sections of a tabular task."""

from __future__ import annotations

from runner.data.dataset import Dataset
from runner.tabular.features.settings import Features
from runner.tabular.models.base import TabularModel
from runner.tabular.selection.base import NoSelection, Selection
from runner.task import ColumnUse, Recipe, Task


class TabularRecipe(Recipe):
    """Encode the features, select among them, then fit the model."""

    task = "tabular"
    default_model = "ols"
    tunable = ("model", "features", "selection")

    model: TabularModel
    features: Features = Features()
    selection: Selection = NoSelection()

    @classmethod
    def suits(cls, dataset: Dataset) -> bool:
        return dataset.user is None

    @classmethod
    def task_type(cls) -> type[Task[TabularRecipe]]:
        from runner.tabular.task import TabularTask

        return TabularTask

    @property
    def column_use(self) -> ColumnUse:
        return ColumnUse(self.features.include, self.features.drop, self.features.categorical)

    @property
    def is_search(self) -> bool:
        return self.selection.is_search

    def fitted_scale(self, dataset: Dataset) -> list[str | None]:
        return [self.features.target_transform, dataset.weight]

    @property
    def sharing_key(self) -> str:
        return repr(self.features)
