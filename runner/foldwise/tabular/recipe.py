"""The config sections of a tabular task."""

from __future__ import annotations

from dataclasses import fields, replace

from foldwise.config.settings import Columns
from foldwise.core.errors import InputError, needless
from foldwise.core.fixes import Fix
from foldwise.data.cleaned import Cleaned
from foldwise.data.dataset import Dataset
from foldwise.tabular.features.settings import Features
from foldwise.tabular.models.base import TabularModel
from foldwise.tabular.prediction import latest
from foldwise.tabular.prediction.decision import Decision
from foldwise.tabular.selection.base import NoSelection, Selection
from foldwise.targets.base import Target
from foldwise.targets.choice import default_model_name, target_kind
from foldwise.task import ColumnUse, Model, Recipe


class TabularRecipe(Recipe):
    """Encode the features, select among them, fit the model, and apply any decision rule."""

    task = "tabular"
    default_model = "ols"
    tunable = ("model", "features", "selection")

    model: TabularModel
    features: Features = Features()
    selection: Selection = NoSelection()
    decision: Decision = Decision()

    @classmethod
    def suits(cls, dataset: Dataset) -> bool:
        return dataset.user is None

    def target_of(self, data: Cleaned) -> Target:
        request = self.model.target_request(data)
        target = target_kind(request).from_data(request)
        if not target.is_transformable and self.features.target_transform != "none":
            raise needless(
                "features.target_transform",
                "is for plain numbers, not for classes, a family or an exposure (a family's log "
                "link already does its work)",
            )
        return self.decision.with_costs(target)

    def baseline_description(self, target: Target, is_forecast: bool = False) -> str:
        is_naive = is_forecast and latest.has_naive_forecast(target)
        return latest.DESCRIPTION if is_naive else target.baseline_description

    @property
    def asks_for_estimates(self) -> bool:
        return vars(self.features)["terms"] is not None or bool(self.leading_columns)

    @property
    def leading_columns(self) -> Columns:
        return sum(self.model.stated_columns.values(), ())

    def default_model_for(self, data: Cleaned) -> Model:
        """The target's default model, unless it lacks a setting that the config gives."""
        suited = Model.named(default_model_name(data))
        given = {
            k.name: v for k in fields(self.model) if (v := getattr(self.model, k.name)) != k.default
        }
        return suited(**given) if given.keys() <= {k.name for k in fields(suited)} else self.model

    def check(self, key: str) -> None:
        is_kept = self.selection.is_search and not self.model.has_group_effects
        keys = [*self.model.stated_columns, *(() if is_kept else self.model.groups)]
        if keys and self.selection.name != "none":
            fix = Fix.setting("selection", "none")
            raise InputError(
                f"model.{keys[0]} cannot go with a selection. Set {fix}, "
                "and compare specifications by a sweep over features.terms.",
                fix,
            )

    @property
    def encoding(self) -> Features:
        """The `features` section, adapted to the model's grouping columns and other needs."""
        features = self.features
        if not self.model.number_target().predicts_mean:
            features = replace(features, target_estimate="median")
        groups = sum(self.model.groups.values(), ())
        features = features.for_model(groups, self.leading_columns, self.model.fits_many_levels)
        features = features.with_centring(self.model.centres_products)
        return self.model.suited(features)

    @property
    def column_use(self) -> ColumnUse:
        features = self.encoding
        return ColumnUse(
            features.included, features.dropped, features.level_columns, features.complete_columns
        )

    @property
    def needs_checkpoints(self) -> bool:
        return self.selection.is_search

    @property
    def prints_plan(self) -> bool:
        return self.selection.is_search

    def fitted_scale(self, dataset: Dataset) -> list[str | None]:
        return [self.features.target_transform, dataset.weight]

    @property
    def sharing_key(self) -> str:
        return repr(self.encoding)
