"""Searches that draw their trials from one of Optuna's samplers."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from foldwise.config.building import dump
from foldwise.config.documents import flattened
from foldwise.core.library_logs import only_errors_from
from foldwise.execution.search.space import Space, Value
from foldwise.execution.search.tuning import Proposals, Tuning
from foldwise.task import Recipe

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler


class Sampled(Tuning):
    model_first: bool = True
    """Whether the first trial of the default space is the model as it is set, so that a short
    search keeps those settings unless it finds better ones."""

    def first_values(self, space: Space, recipe: Recipe) -> dict[str, Value] | None:
        if self.space or not self.model_first:
            return None
        own = flattened({"model": dump(recipe.model)})
        return {key: own[key] for key in space} if space.keys() <= own.keys() else None

    def sampler(self, seed: int) -> BaseSampler:
        raise NotImplementedError

    def proposals(self, space: Space, seed: int) -> Proposals:
        import optuna

        with only_errors_from("optuna"):
            study = optuna.create_study(sampler=self.sampler(seed), direction="minimize")
        while True:
            asked = study.ask()
            trial = yield {key: dimension.suggest(asked, key) for key, dimension in space.items()}
            if trial.status == "complete":
                study.tell(asked, trial.loss)
            else:
                # A sampler ignores a failed trial, but steers away from a pruned one.
                study.tell(asked, state=optuna.trial.TrialState.PRUNED)


class Random(Sampled):
    """Draw each trial at random."""

    name = "random"

    def sampler(self, seed: int) -> BaseSampler:
        from optuna.samplers import RandomSampler

        return RandomSampler(seed=seed)


class Tpe(Sampled):
    """Draw each trial near those that did well, by the tree-structured Parzen estimator."""

    name = "tpe"

    def sampler(self, seed: int) -> BaseSampler:
        from optuna.exceptions import ExperimentalWarning
        from optuna.samplers import TPESampler

        # Optuna 4 calls `multivariate` experimental, and Optuna 5 made it the default.
        warnings.filterwarnings("ignore", category=ExperimentalWarning)
        return TPESampler(
            seed=seed,
            n_startup_trials=10,
            n_ei_candidates=24,
            multivariate=True,
            constant_liar=False,  # It only matters while several trials run at once.
        )
