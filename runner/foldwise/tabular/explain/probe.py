"""Asking a fitted pipeline what it would estimate for some rows, had they other values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from foldwise.core.arrays import Floats, Rows
from foldwise.core.lazy import np
from foldwise.tabular.design.matrices import Matrix, dense
from foldwise.tabular.explain.followers import CollinearColumn, with_followers
from foldwise.tabular.features.columns import Inputs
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
    estimate: Callable[[Matrix], Floats]
    rows: Rows
    followers: dict[str, CollinearColumn]

    def estimates(self, changes: Iterable[Inputs]) -> Floats:
        """Changes by rows, and by any classes. A change has new values for some of the inputs.

        Only the terms that a change touches are encoded again. Several changes go into each call,
        since a call can cost more than its rows do.
        """
        own, count, pending, found = self._terms, len(self.rows), iter(changes), []
        stack = None
        while some := list(islice(pending, max(_CELLS_AT_ONCE // (own.size + 1), 1))):
            if stack is None:
                stack = np.empty((len(some) * count, own.shape[1]), order="F")
                for X in np.split(stack, len(some)):
                    X[:] = own
            touched = []
            for X, change in zip(np.split(stack, len(stack) // count), some, strict=False):
                whole = with_followers(change, self.followers, self.inputs, self.rows)
                for terms, values in self.encoder.with_changes(self.inputs, self.rows, whole):
                    X[:, terms] = values
                    touched.append((X, terms))
            # A model may give back a view of the stack, which is about to be changed.
            estimates = np.array(self.estimate(stack[: len(some) * count]))
            found.append(estimates.reshape(len(some), count, *estimates.shape[1:]))
            for X, terms in touched:
                X[:, terms] = own[:, terms]
        return np.concatenate(found)

    @cached_property
    def _terms(self) -> Floats:
        return dense(self.encoder.matrix(self.inputs, self.rows))
