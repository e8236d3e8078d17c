"""The perspective bound, held to the RSS of every subset."""

from itertools import product

import numpy as np
import pytest

from foldwise.tabular.selection.gram.perspective import Relaxation
from tests.selection.twins import plain

OWNERS = np.array([0, 1, 1, 1, 2, 3, 3, 4, 5])


def relaxation_of(columns):
    gram, ranks = np.corrcoef(columns.T), np.arange(len(OWNERS) + 1)
    return Relaxation(gram, OWNERS, ranks, 0.3 - 0.02 * ranks, 0.02)


def true_margins(relaxation):
    """Each subset as flags, its number of terms, and its RSS less its threshold."""
    gram, members = relaxation.gram, np.array(list(product([False, True], repeat=6)))
    rows = [np.flatnonzero(flags[OWNERS]) for flags in members]
    rss = [1 - gram[-1, r] @ np.linalg.solve(gram[np.ix_(r, r)], gram[-1, r]) for r in rows]
    ranks = np.array(list(map(len, rows)))
    return members, ranks, rss - relaxation.thresholds[ranks]


@pytest.mark.parametrize("seed", range(5))
def test_the_bound_holds_after_every_step(seed):
    relaxation = relaxation_of(plain(25, len(OWNERS), seed).to_numpy())
    members, ranks, margins = true_margins(relaxation)
    first = bound = relaxation.bound(relaxation.start())
    for _ in range(15):
        inside, outside = bound.forced_margins()
        assert (bound.margins[ranks] <= margins + 1e-12).all()
        assert (np.where(members, inside, outside) <= margins[:, None] + 1e-12).all()
        bound = bound.tightened()[0]
    assert bound.margins.min() > first.margins.min()


def test_it_is_all_but_exact_for_orthogonal_terms():
    X = np.linalg.qr(np.c_[np.ones(40), np.random.RandomState(0).standard_normal((40, 10))])[0]
    relaxation = relaxation_of(np.c_[X[:, 1:-1], X[:, 1:] @ [5, 1, 0, 1, 0, 3, 2, 1, 4, 4]])
    bound = relaxation.bound(relaxation.start())
    for _ in range(30):
        bound = bound.tightened()[0]
    assert bound.margins.min() == pytest.approx(true_margins(relaxation)[2].min(), abs=0.002)
