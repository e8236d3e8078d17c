"""Asking a fitted pipeline what it would estimate for some rows, had they other values."""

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
from foldwise.tabular.explain.followers import CollinearColumn, with_followers
from foldwise.tabular.features.columns import Indicators, Inputs, write_dense
from foldwise.tabular.features.encoder import Encoder

_CELLS_AT_ONCE = 1_000_000
_MOST_CELLS, _MOST_WORK = 2_000_000, 200_000_000
_FEWEST_ROWS = 40


def affordable_rows(encoder: Encoder, most: int) -> int:
    """How many rows to probe, if each input is to be changed once. A wide design gets fewer."""
    terms, inputs = max(len(encoder.terms), 1), max(len(encoder.features_by_input), 1)
    return max(min(most, _MOST_CELLS // terms, _MOST_WORK // terms // inputs), _FEWEST_ROWS)


@dataclass(frozen=True)
class Probe:
    encoder: Encoder
    inputs: Inputs
    estimate: Callable[[EncodedRows], Floats]
    rows: Rows
    followers: dict[str, CollinearColumn]

    def estimates(self, changes: Iterable[Inputs]) -> Floats:
        """Changes by rows, and by any classes. A change has new values for some of the inputs.

        Only the terms that a change touches are encoded again. Several changes go into each call,
        since a call can cost more than its rows do.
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
                whole = with_followers(change, self.followers, self.inputs, self.rows)
                for feature, block in self.encoder.with_changes(self.inputs, self.rows, whole):
                    write_dense(block, stack[at, spans[feature]])
                    if feature in codes:
                        codes[feature][at] = cast("Indicators", block).positions
                    touched.append((at, spans[feature]))
            # A model may give back a view of the stack, which is about to be changed.
            estimates = np.array(self.estimate(EncodedRows(stack[: len(some) * count], columns)))
            found.append(estimates.reshape(len(some), count, *estimates.shape[1:]))
            for at, span in touched:
                stack[at, span] = terms[:, span]
        return np.concatenate(found)

    @cached_property
    def _encoded(self) -> EncodedRows:
        encoded = self.encoder.encode(self.inputs, self.rows)
        return EncodedRows(dense(encoded.X), encoded.categorical)
