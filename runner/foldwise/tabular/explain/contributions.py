"""Shapley values: how much each feature adds to one row's prediction."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

from foldwise.core.arrays import Flags, Floats, Integers
from foldwise.core.binning import spread_sample
from foldwise.core.lazy import np, sparse
from foldwise.tabular.design.encoded import EncodedRows
from foldwise.tabular.design.matrices import Matrix, dense
from foldwise.tabular.explain.scale import additive_estimates
from foldwise.tabular.features.columns import Inputs
from foldwise.tabular.features.designs import Encoding
from foldwise.tabular.features.encoder import Encoder
from foldwise.tabular.models.base import FittedModel

_ROWS_FOR_MEANS = 50_000
"""A linear model's term means come from a sample of at most this many training rows."""
_FEWEST_ROWS, _MOST_ROWS, _BACKGROUND_CELLS, _CANDIDATE_ROWS = 32, 100, 3000, 500
"""The background has 32 to 100 rows, fewer for a wide design so that it holds about 3,000 values.
They are chosen from 500 candidates. The time to explain a row is proportional to their number."""
_MOST_EXACT_FEATURES = 5
"""Up to this many features, all 2^n coalitions are evaluated."""
_CELLS_AT_ONCE = 2_000_000
"""Limits the memory of one batch of hybrid rows, here to 16 MB."""


def background(
    fitted: FittedModel, encoding: Encoding, inputs: Inputs, positions: Integers
) -> Floats:
    """Choose the background rows that represent the training set. A linear model gets its mean."""
    whole = encoding.design

    def sample(most: int) -> tuple[Integers, Floats]:
        at = spread_sample(len(whole.rows), most)
        return whole.rows[at], whole.row_weights[at] / whole.row_weights[at].sum()

    def means() -> Floats:
        rows, shares = sample(_ROWS_FOR_MEANS)
        X = whole.X if len(rows) == len(whole.rows) else encoding.encoder.matrix(inputs, rows)
        return np.asarray(shares @ X)

    if fitted.linear_coefficients is not None:
        return np.asarray(whole.cached("term means", means)[None, positions])
    rows, shares = sample(_CANDIDATE_ROWS)
    candidates = encoding.encoder.encode(inputs, rows).with_terms(positions)
    # Rows at even quantiles of the estimates have nearly the whole set's mean estimate.
    order = np.argsort(additive_estimates(fitted, candidates)[:, 0], kind="stable")
    count = min(
        max(_BACKGROUND_CELLS // (len(positions) + 1), _FEWEST_ROWS), _MOST_ROWS, len(order)
    )
    at = np.searchsorted(shares[order].cumsum(), (np.arange(count) + 0.5) / count)
    return dense(candidates.X[order[at]])


def term_groups(encoder: Encoder, positions: Integers) -> tuple[list[tuple[str, ...]], Integers]:
    """Group the terms by the input columns that they are built from.

    Returns each group's input columns, and each term's group number.
    """
    made_of: dict[str, tuple[str, ...]] = {}
    for name, features in encoder.features_by_input.items():
        for feature in features:
            made_of[feature] = (*made_of.get(feature, ()), name)
    made_of |= {feature: (feature,) for feature in encoder.mixed_features}
    by_term = [made_of[f] for f, terms in encoder.terms_by_feature.items() for _ in terms]
    numbers: dict[tuple[str, ...], int] = {}
    groups = [numbers.setdefault(by_term[at], len(numbers)) for at in positions]
    return list(numbers), np.array(groups, np.intp)


def linear_contributions(
    coefficients: Floats, X: Matrix, means: Floats, groups: Integers
) -> Floats:
    """Exact Shapley values of a linear model, as rows by (base value, then groups) by outputs."""
    parts = []
    for intercept, *slopes in coefficients:
        shape = len(groups), groups.max(initial=-1) + 1
        by_group = sparse.csr_array((slopes, (np.arange(len(groups)), groups)), shape)
        starts = np.full(X.shape[0], intercept + means @ slopes)
        parts.append(np.column_stack([starts, dense(X @ by_group) - means @ by_group]))
    return np.stack(parts, axis=-1)


def shapley_contributions(
    estimate: Callable[[EncodedRows], Floats],
    rows: EncodedRows,
    others: EncodedRows,
    groups: Integers,
) -> Floats:
    """Shapley values of any model, in the shape that `linear_contributions` returns.

    The model predicts hybrid rows, which take some groups from a row of `rows` and the rest from a
    background row of `others`.
    """
    donors, is_own, weights = _mixtures(int(groups.max(initial=-1)) + 1, len(others))
    width = rows.X.shape[1] + 1
    step = max(_CELLS_AT_ONCE // (len(donors) * width), 1)
    pieces = np.array_split(np.arange(len(donors)), -(-len(donors) * width // _CELLS_AT_ONCE))
    parts = []
    for start in range(0, len(rows), step):
        own, found = rows[start : start + step], []
        for at in pieces:
            mixed = _mixed(own, others[donors[at]], is_own[at][:, groups])
            found.append(estimate(mixed).reshape(len(own), len(at), -1))
        parts.append(np.stack([weights @ row for row in np.concatenate(found, axis=1)]))
    return np.concatenate(parts)


def _mixed(own: EncodedRows, donors: EncodedRows, is_own: Flags) -> EncodedRows:
    """Combine each row of `own` with each donor, keeping the terms that `is_own` marks."""
    X = np.where(is_own, dense(own.X)[:, None], dense(donors.X))
    columns = (
        mine._replace(
            codes=np.where(is_own[:, mine.positions[0]], mine.codes[:, None], theirs.codes).ravel()
        )
        for mine, theirs in zip(own.categorical, donors.categorical, strict=True)
    )
    return EncodedRows(X.reshape(len(own) * len(donors), own.X.shape[1]), tuple(columns))


@cache
def _mixtures(count: int, others: int) -> tuple[Integers, Flags, sparse.csr_array]:
    """Plan the hybrid rows for `count` groups and `others` background rows.

    Returns each hybrid's background row, a mask of the groups that it keeps, and the matrix that
    turns the hybrids' estimates into contributions. With few groups every coalition is tried, which
    is exact. With more, each background row uses one random permutation and its reverse, which is
    exact up to pairwise interactions.
    """
    if count <= _MOST_EXACT_FEATURES:
        masks = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
        sizes = masks.sum(axis=1)
        by_size = np.array([*(1 / (count * math.comb(count - 1, k)) for k in range(count)), 0])
        one = np.vstack([sizes == 0, np.where(masks.T, by_size[sizes - 1], -by_size[sizes])])
        weights = sparse.csr_array(np.tile(one, others) / others)
        return np.arange(others).repeat(len(masks)), np.tile(masks, (others, 1)), weights
    random = np.random.RandomState(0)
    forward = np.array([random.permutation(count) for _ in range(others)])
    turns = np.stack([forward, count - 1 - forward], axis=1).reshape(-1, count)
    masks = (turns[:, None, :] < np.arange(count + 1)[:, None]).reshape(-1, count)
    firsts = np.arange(len(turns)) * (count + 1)
    before, lines = (firsts[:, None] + turns).ravel(), np.tile(np.arange(count) + 1, len(turns))
    signs = np.repeat([1, 1, -1], [len(firsts), len(before), len(before)]) / len(turns)
    at = np.concatenate([0 * firsts, lines, lines]), np.concatenate([firsts, before + 1, before])
    return np.arange(others).repeat(2 * (count + 1)), masks, sparse.csr_array((signs, at))
