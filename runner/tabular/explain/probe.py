"""Asking a fitted pipeline what it would estimate for some rows, had they other values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice
from typing import TypeAlias

from runner.core.arrays import Floats, Rows
from runner.core.frozen import frozen
from runner.core.lazy import np
from runner.tabular.features.columns import Inputs
from runner.tabular.features.encoder import Encoder
from runner.tabular.matrices import Matrix, dense

_CELLS_AT_ONCE = 1_000_000
_MOST_CELLS, _MOST_WORK = 2_000_000, 200_000_000
_FEWEST_ROWS = 40
_SAME, _MOST_COMPARED = 0.9999, 1000

Copies: TypeAlias = "dict[str, dict[str, float]]"
"""For an input, the others that are the same thing in other units, and their slopes on it."""


def find_copies(inputs: Inputs, rows: Rows) -> Copies:
    """A model may give copies huge opposite slopes, so they must be moved together."""
    numbers = {n: x[rows] for n, x in inputs.items() if isinstance(x, np.ndarray)}
    # Columns of a few values can agree on these rows by chance.
    names = [n for n, x in numbers.items() if len(np.unique(x[:100])) > 10][:_MOST_COMPARED]
    if len(names) < 2:
        return {}
    X = np.array([numbers[name] for name in names])
    X = np.nan_to_num(X - np.nanmean(X, axis=1, keepdims=True))
    products = X @ X.T
    copies: Copies = {}
    squares = np.diag(products)
    for one, other in np.argwhere(products**2 > _SAME**2 * np.outer(squares, squares)):
        if one != other:
            copies.setdefault(names[one], {})[names[other]] = products[one, other] / squares[one]
    return copies


def affordable_rows(encoder: Encoder, most: int) -> int:
    """How many rows to probe, if each input is to be changed once. A wide design gets fewer."""
    terms, inputs = max(len(encoder.terms), 1), max(len(encoder.features_by_input), 1)
    return max(min(most, _MOST_CELLS // terms, _MOST_WORK // terms // inputs), _FEWEST_ROWS)


@frozen
class Probe:
    encoder: Encoder
    inputs: Inputs
    estimate: Callable[[Matrix], Floats]
    rows: Rows
    copies: Copies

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
                for terms, values in self.encoder.with_changes(
                    self.inputs, self.rows, self._with_copies(change)
                ):
                    X[:, terms] = values
                    touched.append((X, terms))
            # A model may give back a view of the stack, which is about to be changed.
            estimates = np.array(self.estimate(stack[: len(some) * count]))
            found.append(estimates.reshape(len(some), count, *estimates.shape[1:]))
            for X, terms in touched:
                X[:, terms] = own[:, terms]
        return np.concatenate(found)

    def _with_copies(self, change: Inputs) -> Inputs:
        followers: Inputs = {}
        for name, values in change.items():
            for other, slope in self.copies.get(name, {}).items():
                old, theirs = (np.asarray(self.inputs[one])[self.rows] for one in (name, other))
                followers[other] = theirs + np.nan_to_num(slope * (np.asarray(values) - old))
        return followers | change

    @cached_property
    def _terms(self) -> Floats:
        return dense(self.encoder.matrix(self.inputs, self.rows))
