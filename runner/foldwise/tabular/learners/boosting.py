"""Gradient-boosted trees by XGBoost, with early stopping on the inner folds."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from itertools import count
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from foldwise.core.arrays import Floats, Integers
from foldwise.core.errors import FitError, InputError
from foldwise.core.lazy import np
from foldwise.core.results import Output, State, aggregate_line
from foldwise.core.sql.values import Sql, total
from foldwise.core.wording import counted
from foldwise.tabular.design.base import Term
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.estimators.fitting import one_thread
from foldwise.tabular.estimators.tampering import check_booster
from foldwise.tabular.learners.base import GAUSSIAN, InnerFold, Learner, LearnerResult, Problem
from foldwise.tabular.learners.bins import Bins
from foldwise.tabular.learners.stopping import Schedule, grown
from foldwise.tabular.sql.boosters import booster_margins
from foldwise.tabular.sql.terms import SqlRows
from foldwise.tabular.sql.trees import check_size
from foldwise.targets.families import Binomial, Multinomial, Tweedie

if TYPE_CHECKING:
    from xgboost import Booster, DMatrix

_REINSTALL = "pip install --force-reinstall --no-deps xgboost"
_BINS = 255
_LONGEST_STEP = 2
"""The most that a leaf may add on a log or logit scale, where a Newton step can overshoot."""
_FIXED_PARAMETERS = {
    "booster": "gbtree",
    "device": "cpu",
    "tree_method": "hist",
    "multi_strategy": "one_output_per_tree",
    "num_parallel_tree": 1,
    "sampling_method": "uniform",
    "colsample_bytree": 1,
    "colsample_bylevel": 1,
    "gamma": 0,
    "alpha": 0,
    "base_score": 0.5,
    "max_bin": _BINS + 1,
    # A column with this many levels or more is split into groups, and not one level at a time.
    "max_cat_to_onehot": 4,
    # A split that may group any number of levels overfits the rare ones.
    "max_cat_threshold": 4,
    # XGBoost's random state is per thread, and each round may run on a different thread.
    "seed_per_iteration": True,
    "nthread": 1,
    "verbosity": 0,
}
"""Many are XGBoost's defaults. They are stated because its defaults change between releases."""


class Boosting(NamedTuple):
    """The settings of an XGBoost booster."""

    schedule: Schedule
    leaves: int
    depth: int | None = None
    least_rows: float = 20
    l2: float = 0
    row_share: float = 1
    column_share: float = 1
    """The share of the columns that each split may choose from."""

    def learn(self, problem: Problem, jobs: int = 1) -> LearnerResult:
        begin = partial(_Booster, self, problem)
        boosters, rounds, held_out = grown(problem, begin, self.schedule, jobs)
        return LearnerResult(BoostedTrees.of(boosters, rounds, problem.start), held_out)


class _Booster:
    """One booster in training. It uses one thread, so that results do not depend on the cores."""

    def __init__(self, settings: Boosting, problem: Problem, fold: InnerFold, number: int) -> None:
        # Each fold gets different bin edges, which smooths the average of their predictions.
        offset = (number + 0.5) / len(problem.folds) % 1
        self.bins = Bins.of(problem.encoded, problem.terms, _BINS, offset)
        binned, first = self.bins.apply(problem.encoded), problem.first_margins(number)
        self._train, self._test = (_matrix(binned[rows], self.bins, first[rows]) for rows in fold)
        self._train.set_info(label=problem.response[fold.train], weight=problem.weights[fold.train])
        self._done = count()
        parameters = _parameters(settings, problem) | {"seed": problem.seed + number}
        self._objective = None
        if derivatives := problem.derivatives(fold.train):
            self._objective = lambda margins, _: derivatives(margins)
            parameters["max_delta_step"] = _LONGEST_STEP
        self.booster = _xgboost().Booster(parameters, [self._train, self._test])

    def advance(self, rounds: int) -> Floats:
        """Train so many more rounds, and return the margins of the test rows."""
        for _ in range(rounds):
            self.booster.update(self._train, next(self._done), self._objective)
        margins = self.booster.predict(self._test, output_margin=True)
        return np.array(margins, np.float64).reshape(len(margins), -1)


def _xgboost() -> ModuleType:
    """Import XGBoost, or say how to repair it."""
    try:
        return import_module("xgboost")
    except (ImportError, OSError, ValueError) as error:  # XGBoostError is a ValueError.
        # Its wheels for macOS need an OpenMP library, which they do not include.
        lacks_openmp = sys.platform == "darwin" and not isinstance(error, ImportError)
        fix = "brew install libomp" if lacks_openmp else _REINSTALL
        raise FitError(f"This model needs XGBoost, which cannot be loaded. Run: {fix}") from error


def _matrix(binned: Floats, bins: Bins, margins: Floats) -> DMatrix:
    matrix: DMatrix = _xgboost().DMatrix(
        binned, base_margin=margins, feature_types=bins.kinds, enable_categorical=True, nthread=1
    )
    return matrix


def _parameters(settings: Boosting, problem: Problem) -> State:
    family, start = problem.family, problem.start[:, None]
    objective: State = {"objective": "reg:squarederror"}
    if isinstance(family, Multinomial):
        objective = {"objective": "multi:softprob", "num_class": family.classes}
    elif isinstance(family, Binomial):
        objective = {"objective": "binary:logistic"}
    elif isinstance(family, Tweedie) and family != GAUSSIAN:
        objective = {"objective": "reg:tweedie", "tweedie_variance_power": family.power}
        objective = {"objective": "reg:gamma"} if family.power == 2 else objective
    # XGBoost sizes a leaf by its sum of Hessians, which falls as the classes become certain.
    row = float(family.information(start).diagonal().mean())
    is_classes = isinstance(family, Binomial | Multinomial)
    return {
        **_FIXED_PARAMETERS,
        **objective,
        "eta": settings.schedule.learning_rate,
        "grow_policy": "lossguide",
        "max_leaves": settings.leaves,
        "max_depth": settings.depth or 0,
        "min_child_weight": settings.least_rows * row * (0.25 if is_classes else 1),
        "max_delta_step": 0 if family == GAUSSIAN else _LONGEST_STEP,
        "lambda": settings.l2 * row,
        "subsample": settings.row_share,
        "colsample_bynode": settings.column_share,
    }


def _portable(booster: Booster) -> bytes:
    """Save a booster as JSON that every XGBoost from 3.0 on can load.

    Later releases write the base score and the objective in ways that earlier ones refuse. Neither
    affects the margins, so both are replaced. They follow the trees, which are not parsed.
    """
    trees, key, rest = bytes(booster.save_raw("json")).rpartition(b'"learner_model_param"')
    opening = '{"learner":{'
    end = json.loads(opening + (key + rest).decode())
    end["learner"]["learner_model_param"]["base_score"] = "5E-1"
    end["learner"]["objective"] = {
        "name": "reg:squarederror",
        "reg_loss_param": {"scale_pos_weight": "1"},
    }
    return trees + json.dumps(end, separators=(",", ":")).removeprefix(opening).encode()


@dataclass(frozen=True)
class BoostedTrees(Learner):
    """The average of some boosters, each with bins of its own."""

    name = "boosted_trees"

    start: Floats
    terms: Integers
    levels: Integers
    gap_terms: Integers
    edges: Floats
    """The fields of `Bins`, with the edges of each booster in turn."""
    files: Integers
    ends: Integers
    """The boosters in XGBoost's JSON, one after another, and where each ends."""
    rounds: int

    @classmethod
    def of(cls, fits: list[_Booster], rounds: int, start: Floats) -> BoostedTrees:
        files = [_portable(fit.booster[:rounds]) for fit in fits if rounds]
        bins, edges = fits[0].bins, np.array([fit.bins.edges for fit in fits])
        content, ends = np.frombuffer(b"".join(files), np.uint8), np.cumsum([0, *map(len, files)])
        return cls(start, bins.terms, bins.levels, bins.gap_terms, edges, content, ends[1:], rounds)

    def check(self) -> None:
        for file in self._files:
            check_booster(json.loads(file), len(self.terms), len(self.start))

    def margins(self, rows: EncodedRows) -> Floats:
        sums = np.zeros((len(rows), len(self.start)))
        zeros = sums.astype(np.float32)  # A start of zero keeps XGBoost from adding its own.
        for booster, edges in zip(self._boosters, self.edges, strict=False):
            binned = Bins(self.terms, self.levels, self.gap_terms, edges).apply(rows)
            own = booster.inplace_predict(binned, predict_type="margin", base_margin=zeros)
            sums += own.reshape(sums.shape)
        return np.asarray(self.start + sums / max(len(self.ends), 1))

    def to_sql(self, rows: SqlRows) -> list[Sql]:
        models = [json.loads(file)["learner"]["gradient_booster"]["model"] for file in self._files]
        leaves = sum(tree["left_children"].count(-1) for own in models for tree in own["trees"])
        check_size(leaves, "model.max_iter")
        boosters = [
            booster_margins(
                model, Bins(self.terms, self.levels, self.gap_terms, edges), rows, len(self.start)
            )
            for model, edges in zip(models, self.edges, strict=False)
        ]
        return [
            start + total(rows.query, [own[at] for own in boosters]) / max(len(boosters), 1)
            for at, start in enumerate(self.start.tolist())
        ]

    @property
    def _files(self) -> list[bytes]:
        return [part.tobytes() for part in np.split(self.files, self.ends)[:-1]]

    @cached_property
    def _boosters(self) -> list[Booster]:
        xgboost = _xgboost()
        try:
            with one_thread(self):  # XGBoost reads the trees before it applies `nthread`.
                files = map(bytearray, self._files)
                return [xgboost.Booster({"nthread": 1}, model_file=file) for file in files]
        except xgboost.core.XGBoostError as error:
            saved_by = ".".join(map(str, json.loads(self._files[0]).get("version", "?")))
            raise InputError(
                f"XGBoost {xgboost.__version__} cannot read this model's trees, which XGBoost "
                f"{saved_by} saved. Run: pip install --upgrade xgboost"
            ) from error

    def gains(self, terms: Sequence[Term]) -> Floats:
        """Return each term's total gain. Each one-hot term gets the gain of its whole column."""
        gains = np.zeros(len(terms))
        for booster in self._boosters:
            for name, gain in booster.get_score(importance_type="total_gain").items():
                column = int(name.removeprefix("f"))
                first, levels = self.terms[column], self.levels[column]
                gains[first : first + (levels if terms[first].indicator and levels else 1)] += gain
        return gains

    def describe(self, problem: Problem) -> Output:
        folds = counted(len(problem.folds), "inner fold")
        return Output(summary={"Trees": aggregate_line(f"{self.rounds:,}, as chosen on {folds}")})
