"""marginal_effects.csv: each column's average effect, through powers, splines and interactions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from foldwise.core.arrays import Arrays, Floats, Rows, concatenated, taken, weights_of
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np
from foldwise.core.results import Output, Table
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.features.columns import Input, Inputs, Levels, input_rows, write_dense
from foldwise.tabular.features.encoder import Encoder
from foldwise.tabular.inference.estimates import Estimates
from foldwise.tabular.models.base import FittedModel

_TESTS = "std_error", "t", "p_value", "lower", "upper", "df"
_MOST_CELLS, _MOST_WORK, _FEWEST_ROWS = 4_000_000, 40_000_000, 500
"""Limits on rows times terms, and on that times the effects. Past them, rows are sampled."""
_STEP = 1e-5
"""Half the width of a central difference, in standard deviations. About the cube root of machine
precision balances its two errors."""


class _Contrast(NamedTuple):
    """One effect: the mean's change as an input goes from `low` to `high`, over `distance`."""

    term: str
    low: Input
    high: Input
    distance: Floats | float


@dataclass(frozen=True)
class Margins:
    """The average effects of a fit that is linear in its terms, on the scale of its link."""

    encoder: Encoder
    inputs: Inputs
    rows: Rows
    """The training rows."""
    weights: Floats | None
    """The weight of every row of the table."""
    references: Mapping[str, str]
    """The reference level of each text column."""
    fitted: FittedModel
    estimates: Estimates
    tables: Mapping[str, Table]
    """The fit's own tables. With a link, they have each term's effect with the others fixed."""

    def describe(self) -> Output:
        """Keep the effect of a term that stands alone, and work out those of the other columns."""
        if (table := self._by_term()) is None:
            return Output()
        if self._compound:
            table = self._by_column(table)
        return Output({"marginal_effects": table})

    def _by_term(self) -> Arrays | None:
        if (table := self.tables.get("marginal_effects")) is not None:
            return dict(table)
        if self.fitted.link != "identity" or not self._terms:
            return None
        table = self.tables["coefficients"]
        terms, effects = np.asarray(table["term"], object), np.asarray(table["estimate"])
        tests = [name for name in _TESTS if name in table]
        columns = {"term": terms, "effect": effects} | {n: np.asarray(table[n]) for n in tests}
        is_slope = np.arange(len(terms)) >= len(terms) - len(self._terms)
        return taken(columns, np.flatnonzero(is_slope & ~np.isnan(effects)))

    def _by_column(self, table: Arrays) -> Arrays:
        """Replace the lines of the terms of each compound input with the input's own."""
        owners = {
            term.name: name
            for name in reversed(self._compound)
            for feature in self.encoder.features_by_input[name]
            for term in self.encoder.terms_by_feature[feature]
            if not term.gaps_of
        }
        terms, outputs = table["term"].tolist(), len(self._coefficients)
        parts = [taken(table, np.flatnonzero([term not in owners for term in terms]))]
        order = [self._terms[term] for term in parts[0]["term"]]
        labels = list(dict.fromkeys(table.get("class", ())))
        for name in self._compound:
            own = [self._terms[term] for term in self._terms_from(name)]
            # An effect that needs a term which cannot be estimated is itself unknown.
            if np.isnan(self._coefficients[-1, -len(self._terms) :][own]).any():
                continue
            for contrast in self._contrasts(name):
                effects, gradients = self._effect(name, contrast)
                if np.isfinite(gradients).all():
                    line = {"class": np.array(labels, object), "effect": effects}
                    line |= {"term": np.full(outputs, contrast.term, object)}
                    line |= self.estimates.tests(effects, gradients)
                    parts.append({column: line[column] for column in table})
                    order += [min(own)] * outputs
        table = concatenated(parts)
        classes = [labels.index(label) for label in table.get("class", ())] or [0] * len(order)
        return taken(table, np.lexsort([order, classes]))

    def _contrasts(self, name: str) -> Iterator[_Contrast]:
        column = input_rows(self.inputs[name], self._sample)
        if isinstance(column, Levels):
            if (reference := self.references.get(name)) not in column.labels:
                return
            low = column._replace(codes=np.full_like(column.codes, column.labels.index(reference)))
            code_of = {f"{name}={label}": code for code, label in enumerate(column.labels)}
            for term in filter(code_of.__contains__, self._terms):
                high = column._replace(codes=np.full_like(column.codes, code_of[term]))
                yield _Contrast(term, low, high, 1.0)
            return
        values = np.unique(column[~np.isnan(column)])
        if len(values) == 2:  # Nothing lies between the two values of a flag.
            yield _Contrast(name, column * 0 + values[0], column * 0 + values[1], np.ptp(values))
        elif len(values) > 2:
            # A skewed column needs finer steps near 0, where its logarithm bends.
            step = _STEP * np.fmin(np.nanstd(column), np.abs(column) + 1)
            yield _Contrast(name, column - step, column + step, 2 * step)

    def _effect(self, name: str, contrast: _Contrast) -> tuple[Floats, Floats]:
        """The effect on each output, and its gradient in the coefficients."""
        own = weights_of(self.weights, self._sample)
        weights = np.ones(len(self._sample)) if own is None else own
        if not isinstance(contrast.low, Levels):  # A gap has no value to move.
            weights = weights * ~np.isnan(contrast.low)
        shares = weights / weights.sum() / contrast.distance
        with np.errstate(all="ignore"):
            low, high = (self._mean({name: end}, shares) for end in (contrast.low, contrast.high))
        return high[0] - low[0], high[1] - low[1]

    def _mean(self, change: Inputs, shares: Floats) -> tuple[Floats, Floats]:
        """The weighted sum of each output's means under a change, and its gradient."""
        encoded = self._matrix.copy("F")
        for feature, block in self.encoder.with_changes(self.inputs, self._sample, change):
            write_dense(block, encoded[:, self.encoder.spans[feature]])
        coefficients = np.nan_to_num(self._coefficients)
        X = np.zeros((len(shares), coefficients.shape[1]), order="F")
        X[:, 0] = 1
        X[:, -len(self._terms) :] = encoded[:, self._positions]
        means, slopes = self.fitted.means_and_slopes(coefficients @ X.T)
        return means @ shares, ((slopes * shares) @ X).reshape(len(means), -1)

    def _terms_from(self, name: str) -> list[str]:
        """The listed terms that are made from an input, apart from the flag of its gaps."""
        features = self.encoder.features_by_input[name]
        terms = (term for feature in features for term in self.encoder.terms_by_feature[feature])
        return [term.name for term in terms if term.name in self._terms and not term.gaps_of]

    @cached_property
    def _compound(self) -> list[str]:
        """The inputs that no one term speaks for: those in a product, and numbers in a curve."""
        products = {term.name for term in self.encoder.terms if term.product}
        mixed = set(self.encoder.mixed_features)
        return [
            name
            for name, features in self.encoder.features_by_input.items()
            if not mixed.intersection(features)
            and (
                products.intersection(terms := self._terms_from(name))
                or (len(terms) > 1 and not isinstance(self.inputs[name], Levels))
            )
        ]

    @cached_property
    def _terms(self) -> dict[str, int]:
        """The slopes that the table of coefficients lists, each with its place among them."""
        known = {term.name for term in self.encoder.terms}
        listed = dict.fromkeys(np.asarray(self.tables["coefficients"]["term"], object).tolist())
        return {name: place for place, name in enumerate(filter(known.__contains__, listed))}

    @cached_property
    def _positions(self) -> list[int]:
        position_of = {term.name: position for position, term in enumerate(self.encoder.terms)}
        return [position_of[name] for name in self._terms]

    @cached_property
    def _coefficients(self) -> Floats:
        """Outputs by coefficients. Each row ends with the slopes of `_terms`."""
        own = self.fitted.linear_coefficients
        return self.estimates.values.reshape(1 if own is None else len(own), -1)

    @cached_property
    def _sample(self) -> Rows:
        columns = [self.inputs[name] for name in self._compound]
        effects = sum(len(own.labels) if isinstance(own, Levels) else 1 for own in columns)
        most = min(_MOST_CELLS, _MOST_WORK // effects) // len(self.encoder.terms)
        return self.rows[spread_sample(len(self.rows), max(most, _FEWEST_ROWS))]

    @cached_property
    def _matrix(self) -> Floats:
        return dense(self.encoder.matrix(self.inputs, self._sample))
