"""A run's explanation tables: importances, effect curves and interactions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from foldwise.core.arrays import Arrays, Floats, Rows
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np, pa
from foldwise.core.memo import fingerprint
from foldwise.core.parallel import run_concurrently
from foldwise.core.results import Output, Table, aggregate_line
from foldwise.core.wording import listed
from foldwise.tabular.design.base import Design
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.explain.collinear import (
    CollinearColumn,
    find_collinear_columns,
    group_leaders,
)
from foldwise.tabular.explain.effects import effect_curves, interaction_strengths
from foldwise.tabular.explain.grids import EffectGrid
from foldwise.tabular.explain.importances import importances, shuffled_losses
from foldwise.tabular.explain.probe import Probe, affordable_rows
from foldwise.tabular.explain.reversals import reversing_features
from foldwise.tabular.features.columns import input_rows
from foldwise.tabular.features.designs import DesignBuilder
from foldwise.tabular.features.encoder import Encoder
from foldwise.targets.base import Target
from foldwise.task import Evaluation

_ROWS, _PAIRED_ROWS, _SCREENING_ROWS = 400, 250, 40
"""The most rows used for effect curves, for interactions, and for ranking features without a test
set. These and the limits below keep explaining cheaper than fitting."""
_SHUFFLED_ROWS, _SLOW_ESTIMATES = 1000, 10_000
"""The most test rows that a fold permutes, and the most predictions that it asks of a model that is
slow to predict. Without the second limit, permuting 74 columns cost boosting twice as much as
fitting it."""
_LEADING, _LEADING_IN_A_FOLD, _POINTS = 8, 10, 16
"""How many features get a curve; how many get one in each fold, whose ranking may differ; and the
most points on a curve."""
_PAIRED, _PAIRED_POINTS = 5, 6
"""How many leading features are tested in pairs, and the most grid points for each."""
_RAW_ROWS = 5000
"""The most rows on which a curve's direction is compared with the raw data's."""
_MOST_BAND_FOLDS = 20
"""A fold computes curves, for the error band, only if its test set is at least 1/20 of its training
set."""


@dataclass(frozen=True)
class Explainer:
    """Explains any fitted model, using only its estimates."""

    builder: DesignBuilder
    encoder: Encoder
    design: Design
    target: Target
    actual: Floats
    weights: Floats | None
    estimate: Callable[[EncodedRows], Floats]
    """Predicts encoded rows in the target's units, or as probabilities."""
    additive: Callable[[EncodedRows], Floats] | None
    """Predicts on the link scale, where effects add up. None if the model has no interactions."""
    losses: Callable[[Floats, Rows], Floats]
    is_quick: bool
    """Whether predicting is cheap, as it is for a linear model."""
    chosen: Collection[str] | None = None
    """The features that the model kept, if a selection or a penalty dropped the others."""

    def fold_diagnostics(self, test: Rows, seed: int) -> Arrays:
        """Compute one fold's permutation losses and effect curves."""
        if not self.builder.inputs:
            return {}
        most = _SHUFFLED_ROWS
        if not self.is_quick:
            most = min(most, _SLOW_ESTIMATES // (len(self._used) + 1))
        groups, most = list(self._groups.values()), affordable_rows(self.encoder, most)
        found = shuffled_losses(
            self._probe(test), groups, self.losses, self.design.rows, most, seed
        )
        if len(test) * _MOST_BAND_FOLDS < len(self.design.rows):
            return found
        rises = dict(zip(self.builder.inputs, found["rises"].sum(axis=1), strict=True))
        leading = self._by_rank(rises)[:_LEADING_IN_A_FOLD]
        _, curves = self._curves(leading)
        return found | {self._key(name): curve for name, curve in curves.items()}

    def describe(self, evaluation: Evaluation, jobs: int) -> Output:
        """Build importances.csv, effects.csv and interactions.csv, unless they are empty."""
        tables: dict[str, Table] = {}
        folds = evaluation.fold_diagnostics
        if not self.builder.inputs:
            return Output()
        if folds and all("rises" in fold for fold in folds):
            names, metric = list(self.builder.inputs), self.target.metrics[0]
            ranked = importances(names, evaluation, metric, self._leaders, self._kept)
            tables["importances"] = ranked
            leading = self._by_rank(dict(zip(ranked["feature"], ranked["importance"], strict=True)))
        else:
            leading = self._screened()
        tables["effects"], tables["interactions"] = run_concurrently(
            lambda: self._effects(leading[:_LEADING], evaluation),
            lambda: self._interactions(leading[:_PAIRED], self.additive) if self.additive else {},
            1 if self.is_quick else jobs,
        )
        tables = {name: table for name, table in tables.items() if len(table)}
        return Output(tables, summary=self._summary() if self._collinear else {})

    def _summary(self) -> dict[str, str]:
        ties = [
            f"{name} is almost a linear combination of {listed(own.slopes, 4)}"
            for name, own in self._collinear.items()
        ]
        more = f"; and {len(ties) - 3:,} more" if ties[3:] else ""
        rule = "Collinear columns move together, and importances.csv counts them together"
        return {"Importances": aggregate_line(f"{'; '.join(ties[:3])}{more}. {rule}")}

    def _effects(self, names: list[str], evaluation: Evaluation) -> Table:
        grids, curves = self._curves(names)
        if not grids:
            return {}
        labels = self.target.labels or [""]
        # With two classes, the negative class's curve is just the mirror image.
        outputs = range(len(labels)) if len(labels) > 2 else [len(labels) - 1]
        parts, reversing = [], [self._reversing(grids, curves, output) for output in outputs]
        for name, grid in grids.items():
            margins, count = self._margins(name, curves[name], evaluation), len(grid.values)
            for output, reversed_by in zip(outputs, reversing, strict=True):
                effect, margin = curves[name][:, output], margins[:, output]
                parts.append({
                    "feature": [name] * count,
                    "value": grid.values,
                    "effect": effect,
                    "lower": effect - margin,
                    "upper": effect + margin,
                    "share": grid.shares,
                    "is_level": [grid.has_levels] * count,
                    **({"class": [labels[output]] * count} if len(labels) > 1 else {}),
                    "reversed_by": reversed_by.get(name, [None] * count),
                })  # fmt: skip
        table = {key: [cell for part in parts for cell in part[key]] for key in parts[0]}
        if any(table["is_level"]):
            table["value"] = [str(value) for value in table["value"]]
        return table | {"reversed_by": pa.array(table["reversed_by"], "string")}

    def _reversing(
        self, grids: dict[str, EffectGrid], curves: dict[str, Floats], output: int
    ) -> dict[str, list[str | None]]:
        """For each point of one output's curves, any feature that reverses its raw direction."""
        if self.target.outcome_columns:  # No single number says what happened in a row.
            return {}
        rows = spread_sample(len(self.actual), _RAW_ROWS)
        outcome = self.target.response_matrix(self.actual[rows])[:, output].astype(float)
        if (exposure := self.target.exposures(self.builder.frame)) is not None:
            outcome /= exposure[rows]
        columns = {name: input_rows(self.builder.inputs[name], rows) for name in grids}
        own = {name: curve[:, output] for name, curve in curves.items()}
        return reversing_features(columns, grids, own, outcome)

    def _margins(self, name: str, curve: Floats, evaluation: Evaluation) -> Floats:
        """Two standard errors, from the spread of the folds' curves as in a jackknife."""
        key = self._key(name)
        curves = [fold[key] for fold in evaluation.fold_diagnostics if key in fold]
        if len(curves) < 2:
            return np.full_like(curve, np.nan)
        trained_per_tested = np.mean([f.train_size / len(f.test) for f in evaluation.folds])
        return np.asarray(2 * np.sqrt(trained_per_tested * np.var(curves, axis=0)))

    def _interactions(self, names: list[str], additive: Callable[[EncodedRows], Floats]) -> Table:
        rows = self._sample[spread_sample(len(self._sample), _PAIRED_ROWS)]
        probe = replace(self._probe(rows), estimate=additive)
        grids = self._grids(names, rows, _PAIRED_POINTS)
        strengths = interaction_strengths(probe, grids, self._weights(rows))
        spread = float(np.sqrt(np.var(probe.estimates([{}])[0], axis=0).mean()))
        # A smaller strength is rounding error.
        pairs = [pair for pair in strengths if strengths[pair] > 1e-6 * spread > 0]
        pairs.sort(key=lambda pair: -strengths[pair])
        if not pairs:
            return {}
        found = np.array([strengths[pair] for pair in pairs])
        one, other = zip(*pairs, strict=True)
        return {"feature": one, "other": other, "strength": found, "relative": found / spread}

    def _screened(self) -> list[str]:
        """Rank the features without test rows, by how much shuffling changes the estimates."""
        rows = self._sample[spread_sample(len(self._sample), _SCREENING_ROWS)]
        donors = np.random.RandomState(0).permutation(rows)
        changes = [
            {name: input_rows(self.builder.inputs[name], donors) for name in group}
            for group in [[], *self._groups.values()]
        ]
        own, *changed = self._probe(rows).estimates(changes)
        moves = dict(zip(self._groups, (np.abs(one - own).sum() for one in changed), strict=True))
        return self._by_rank(moves)

    def _by_rank(self, sizes: Mapping[str, float]) -> list[str]:
        """Sort the inputs in use by size, with one name for each group of collinear columns."""
        return sorted(self._kept, key=lambda name: -sizes[name])

    def _curves(self, names: list[str]) -> tuple[dict[str, EffectGrid], dict[str, Floats]]:
        grids = self._grids(names, self._sample, _POINTS)
        return grids, effect_curves(self._probe(self._sample), grids, self._weights(self._sample))

    def _grids(self, names: list[str], rows: Rows, points: int) -> dict[str, EffectGrid]:
        actual, weights = self.target.main_column(self.actual[rows]), self._weights(rows)
        grids: dict[str, EffectGrid | None] = self.builder.cached((points, fingerprint(rows)), dict)
        for name in names:
            if name not in grids:  # A grid depends only on the data, so the folds share it.
                grids[name] = EffectGrid.of(
                    self.builder.inputs[name], rows, actual, weights, points
                )
        return {name: grid for name in names if (grid := grids[name])}

    def _probe(self, rows: Rows) -> Probe:
        return Probe(self.encoder, self.builder.inputs, self.estimate, rows, self._collinear)

    def _key(self, name: str) -> str:
        return f"curve {list(self.builder.inputs).index(name)}"

    @cached_property
    def _used(self) -> dict[str, None]:
        """The input columns that the model's terms are built from, in order."""
        used = self.encoder.inputs_of(self.design.terms)
        return dict.fromkeys(name for name in self.builder.inputs if name in used)

    @cached_property
    def _leaders(self) -> dict[str, str]:
        return group_leaders(self._collinear)

    @cached_property
    def _groups(self) -> dict[str, list[str]]:
        """The used inputs that are shuffled as one, by the name of the one that stands for them."""
        groups: dict[str, list[str]] = {}
        for name in self._used:
            groups.setdefault(self._leaders.get(name, name), []).append(name)
        return groups

    @cached_property
    def _kept(self) -> dict[str, None]:
        """The names of the groups that a penalty has not dropped."""
        if self.chosen is None:
            return dict.fromkeys(self._groups)
        chosen = set(self.chosen)
        kept = self.encoder.inputs_of(t for t in self.design.terms if t.feature in chosen)
        return {name: None for name, group in self._groups.items() if kept.intersection(group)}

    @cached_property
    def _collinear(self) -> dict[str, CollinearColumn]:
        def find() -> dict[str, CollinearColumn]:
            targets = self.target.response_matrix(self.actual)
            return find_collinear_columns(
                {name: self.builder.inputs[name] for name in self._used}, targets
            )

        return self.builder.cached(("collinear", *self._used), find)

    @cached_property
    def _sample(self) -> Rows:
        """The rows for effect curves. All folds use them, so curves differ only by their model."""
        most = affordable_rows(self.builder.whole_encoder(), _ROWS)
        return self.builder.cached("sample", lambda: spread_sample(len(self.actual), most))

    def _weights(self, rows: Rows) -> Floats:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]
