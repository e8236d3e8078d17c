"""Side features (`model.traits`): what is known of users and items apart from rating values."""

from __future__ import annotations

from foldwise.core.arrays import Floats, Integers
from foldwise.core.lazy import np
from foldwise.ratings.inputs.matrix import RatingMatrix
from foldwise.ratings.inputs.training import TrainingRatings

SideFeatures = dict[str, Floats]
"""Blocks of columns, by the name that explanations give to their part of a prediction. The larger a
block's scale, the less its coefficients are penalised."""

_PROFILE_WIDTH = 20
"""How many singular vectors of who rated what describe each user and item."""
_COUNT_SCALE = 0.4
"""The scale of the log counts, relative to the other blocks. For the origin of both values, see
"Where the defaults came from" in docs/methods/recommenders.md."""


def side_features(training: TrainingRatings, seed: int) -> tuple[SideFeatures, SideFeatures]:
    """The side features of the users, and those of the items."""
    matrix, genres = training.matrix, training.ratings.genres
    users, items = matrix.user_counts, matrix.item_counts
    user_profiles, item_profiles = training.shared(
        ("profiles", seed), lambda: _profiles(matrix, seed)
    )
    return {
        "what the user chose to rate": _standardised(user_profiles, users),
        "user activity": _COUNT_SCALE * _standardised(np.log1p(users)[:, None], users),
    }, {
        "who rated the item": _standardised(item_profiles, items),
        "item popularity": _COUNT_SCALE * _standardised(np.log1p(items)[:, None], items),
        "genres": _standardised(genres, items),
    }


def _profiles(matrix: RatingMatrix, seed: int) -> tuple[Floats, Floats]:
    """The top singular vectors of the scaled who-rated-what matrix, by subspace iteration."""
    per_user = np.maximum(matrix.user_counts, 1)[:, None] ** -0.5
    per_item = np.maximum(matrix.item_counts, 1)[:, None] ** -0.25
    indicator = matrix.indicator()
    items = np.random.RandomState(seed).standard_normal((matrix.shape[1], _PROFILE_WIDTH))
    for _ in range(5):
        users = per_user * (indicator @ (per_item * np.linalg.qr(items)[0]))
        items = per_item * (indicator.T @ (per_user * np.linalg.qr(users)[0]))
    return users, items * per_item


def _standardised(block: Floats, counts: Integers) -> Floats:
    """Centre and scale a block, weighting each row by its ratings. A constant block becomes 0."""
    weights = counts / counts.sum()
    centred = block - weights @ block
    spread = np.sqrt(weights @ (centred**2).sum(axis=1))
    return centred / spread if spread > 1e-8 else np.zeros_like(block)
