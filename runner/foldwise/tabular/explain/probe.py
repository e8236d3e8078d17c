"""What-if predictions: a fitted pipeline's estimates for rows with some inputs replaced."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import cast

from foldwise.core.arrays import Floats, Rows
from foldwise.core.lazy import np
from foldwise.tabular.design.encoded import EncodedRows, select_rows
from foldwise.tabular.design.matrices import dense
from foldwise.tabular.explain.collinear import CollinearColumn, move_collinear_columns, step_changes
from foldwise.tabular.features.columns import Indicators, Input, Inputs, write_dense
from foldwise.tabular.features.encoder import Encoder

_CELLS_AT_ONCE = 1_000_000
"""Limits the memory of one batch of changed rows, here to 8 MB."""
_MOST_CELLS, _MOST_WORK = 2_000_000, 200_000_000
"""Limits on rows times terms, and on rows times terms times inputs."""
_FEWEST_ROWS = 40
"""However wide the design, at least this many rows are used."""


def affordable_rows(encoder: Encoder, most: int) -> int:
    """How many rows to use if each input is to be changed once. A wide design gets fewer."""
    terms, inputs = max(len(encoder.terms), 1), max(len(encoder.features_by_input), 1)
    return max(min(most, _MOST_CELLS // terms, _MOST_WORK // terms // inputs), _FEWEST_ROWS)


@dataclass(frozen=True)
class Probe:
    """A fitted model and some rows, ready to be predicted with changed inputs."""

    encoder: Encoder
    inputs: Inputs
    estimate: Callable[[EncodedRows], Floats]
    rows: Rows
    collinear: dict[str, CollinearColumn]

    def estimates(self, changes: Iterable[Inputs]) -> Floats:
        """Predict the rows under each change, as changes by rows (by classes, if any).

        A change maps some inputs to new values. Only the terms that it affects are encoded again.
        Changes are batched, since the overhead of a call to a model can exceed the cost of its
        rows.
        """
        own, count, pending, found = self._encoded, len(self.rows), iter(changes), []
        terms, spans, stack = dense(own.X), self.encoder.spans, None
        while some := list(islice(pending, max(_CELLS_AT_ONCE // (terms.size + 1), 1))):
            if stack is None:
                stack = np.empty((len(some) * count, terms.shape[1]), order="F")
                for X in np.split(stack, len(some)):
                    X[:] = terms
            columns = select_rows(own.categorical, np.tile(np.arange(count), len(some)))
            codes, touched = {column.feature: column.codes for column in columns}, []
            for number, change in enumerate(some):
                at = slice(number * count, (number + 1) * count)
                whole = move_collinear_columns(change, self.collinear, self.inputs, self.rows)
                for feature, block in self.encoder.with_changes(self.inputs, self.rows, whole):
                    write_dense(block, stack[at, spans[feature]])
                    if feature in codes:
                        codes[feature][at] = cast("Indicators", block).positions
                    touched.append((at, spans[feature]))
            # A model may return a view of `stack`, which is about to be overwritten.
            estimates = np.array(self.estimate(EncodedRows(stack[: len(some) * count], columns)))
            found.append(estimates.reshape(len(some), count, *estimates.shape[1:]))
            for at, span in touched:
                stack[at, span] = terms[:, span]
        return np.concatenate(found)

    def step(self, name: str, ends: tuple[Input, Input]) -> tuple[Inputs, Inputs]:
        """The two changes between which the input `name` moves from one of `ends` to the other."""
        return step_changes(name, ends, self.collinear, self.inputs, self.rows)

    @cached_property
    def _encoded(self) -> EncodedRows:
        encoded = self.encoder.encode(self.inputs, self.rows)
        return EncodedRows(dense(encoded.X), encoded.categorical)
