"""subgroups.csv and worst_subgroup.csv."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial

from foldwise.core.arrays import Integers
from foldwise.core.binning import spread_sample
from foldwise.core.columns import present, resolve
from foldwise.core.context import Context
from foldwise.core.errors import needless
from foldwise.core.lazy import np
from foldwise.core.memo import Memo
from foldwise.core.results import Output, State, Table
from foldwise.data.cleaned import Cleaned
from foldwise.execution.experiment import Experiment
from foldwise.execution.subgroups.levels import Levels, levels_of
from foldwise.execution.subgroups.scan import LEAST_RATIO, scan
from foldwise.execution.subgroups.scores import TestRows
from foldwise.task import Evaluation, Recipe, Task

_SCANNED_COLUMNS, _SCANNED_ROWS = 200, 50_000
"""The most columns and test predictions that are searched, which bounds the time."""


class Subgroups:
    """The subgroups of one data set, which all the jobs on it share."""

    def __init__(self, data: Cleaned) -> None:
        self._data, self._memo = data, Memo()

    def named_columns(self, experiment: Experiment, has_folds: bool) -> tuple[str, ...]:
        """The columns of `output.by`. Raises InputError if they cannot be scored."""
        if experiment.output.by and not has_folds:
            raise needless("output.by", "scores the test rows, but this split has none")
        names = resolve(experiment.output.by, self._data.frame.columns, "output.by")
        return tuple(dict.fromkeys(names))

    def describe(
        self, experiment: Experiment, task: Task[Recipe], evaluation: Evaluation, context: Context
    ) -> Output:
        """Score the columns of `output.by`, or else any column with a subgroup served worse."""
        named = self.named_columns(experiment, bool(evaluation.folds))
        # A long sweep leaves the search, like the explanations, to the second run of its winner.
        is_wanted = context.explains_all_models or experiment.recipe.model.always_explained
        if not (evaluation.folds and (named or is_wanted)):
            return Output()
        tested = TestRows(evaluation, task.target, task.actual, np.arange(len(evaluation.rows)))
        codes = present(experiment.recipe.column_use.codes, self._data.frame.columns)
        output, column = self._search(tested, named or self._candidates(task), codes)
        lines = [
            line
            for name in named or column
            for line in _lines(tested, name, self._levels(name, codes))
        ]
        return output | Output({"subgroups": _table(lines)} if lines else {})

    def _search(
        self, tested: TestRows, names: Sequence[str], codes: set[str]
    ) -> tuple[Output, list[str]]:
        """Look for a subgroup that is served worse. Also returns its column, if there is one."""
        evaluation, target = tested.evaluation, tested.target
        # A score such as nDCG is not a mean of the rows' losses.
        if target.metrics[0].higher_is_better:
            return Output(), []
        sample = tested._replace(at=spread_sample(len(tested.at), _SCANNED_ROWS))
        rows = evaluation.rows[sample.at]
        columns = {name: self._levels(name, codes, rows) for name in names}
        if (horizons := evaluation.predictions.get("horizon")) is not None:
            # Forecasts get worse further ahead. A month or weekday may only restate how far.
            ahead = horizons[sample.at]
            columns = {n: own for n, own in columns.items() if not _is_fixed_by(own.codes, ahead)}
        looks, worse = scan(
            sample.losses(),
            evaluation.sampling(sample.at),
            {n: own.codes for n, own in columns.items()},
        )
        output = Output(checks=["a subgroup that is served clearly worse"] if looks else [])

        def is_less_explained(subgroup: tuple[str, int]) -> bool:
            # Larger errors are to be expected where the target varies more, as in a risky group.
            inside, rest = sample.divided(columns[subgroup[0]].codes == subgroup[1])
            ours, theirs = inside.unexplained(), rest.unexplained()
            # The ratios of what is unexplained to what is explained, cross-multiplied.
            return bool((ours * (1 - theirs) > LEAST_RATIO * theirs * (1 - ours)).all())

        if (worst := next(filter(is_less_explained, worse), None)) is None:
            return output, []
        (name, code), metric = worst, target.metrics[0]
        levels = self._levels(name, codes)
        inside, rest = tested.divided(levels.codes[evaluation.rows] == code)
        line = {"column": name, "level": levels.labels[code], "rows": inside.row_count}
        line |= {"metric": metric.name, "value": metric.score(inside.predictions())}
        line |= {"rest": metric.score(rest.predictions()), "compared": looks}
        return output | Output({"worst_subgroup": _table([line])}), [name]

    def _candidates(self, task: Task[Recipe]) -> list[str]:
        """The columns that describe a row, and are not its name, weight or outcome."""
        dataset, target = self._data.dataset, task.target
        roles = {dataset.target, dataset.id, dataset.user, dataset.item, dataset.weight}
        roles |= {dataset.trials, *dataset.group_columns, *self._data.row_names}
        roles |= {*target.outcome_columns.values(), *target.further_columns}
        return [name for name in self._data.frame if name not in roles][:_SCANNED_COLUMNS]

    def _levels(self, name: str, codes: set[str], rows: Integers | None = None) -> Levels:
        make = partial(levels_of, self._data.frame[name], name in codes)
        levels = self._memo.get((name, name in codes), make)
        return levels if rows is None else levels._replace(codes=levels.codes[rows])


def _is_fixed_by(codes: Integers, other: np.ndarray) -> bool:
    """Whether rows with the same value of `other` always have the same code."""
    _, first, value = np.unique(other, return_index=True, return_inverse=True)
    return len(first) > 1 and bool((codes == codes[first][value]).all())


def _lines(tested: TestRows, column: str, levels: Levels) -> Iterator[State]:
    """The lines of subgroups.csv for one column."""
    codes = levels.codes[tested.evaluation.rows]
    for code, label in enumerate(levels.labels):
        own = tested._replace(at=np.flatnonzero(codes == code))
        if len(own.at):
            first = {"column": column, "level": label, "rows": own.row_count}
            last = {"smallest_cell": own.smallest_cell()}
            scores = (score for score in own.scores() if not math.isnan(score.value))
            yield from (first | score._asdict() | last for score in scores)


def _table(lines: list[State]) -> Table:
    return {name: [line[name] for line in lines] for name in lines[0]}
