"""Searches that draw their trials from one of Optuna's samplers."""

from __future__ import annotations

from typing import ClassVar

from foldwise.execution.search.space import Space
from foldwise.execution.search.tuning import Proposals, Tuning


class Sampled(Tuning):
    sampler: ClassVar[str]

    def proposals(self, space: Space, seed: int) -> Proposals:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(sampler=getattr(optuna.samplers, self.sampler)(seed=seed))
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
    sampler = "RandomSampler"


class Tpe(Sampled):
    """Draw each trial near those that did well, by the tree-structured Parzen estimator."""

    name = "tpe"
    sampler = "TPESampler"
