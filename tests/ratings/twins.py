"""The textbook formulas, on dense arrays of users by items with NaN for no rating."""

import numpy as np

from foldwise.core.memo import Memo, fingerprint
from foldwise.ratings.inputs.training import IndexedRatings, TrainingRatings


def training_of(dense, rows=None, reused=False):
    users, items = np.nonzero(~np.isnan(dense))
    shape = dense.shape[0] + 1, dense.shape[1] + 1
    ratings = IndexedRatings(users, items, dense[users, items], shape, np.zeros((shape[1], 0)))
    rows = np.arange(len(users)) if rows is None else rows
    return TrainingRatings(ratings, rows, fingerprint(rows), Memo(), reused)


def random_ratings(seed, users=14, items=11, density=0.6, whole=False):
    random = np.random.default_rng(seed)
    values = random.normal(0, 1, (users, 2)) @ random.normal(0, 1, (2, items))
    values += random.normal(0, 0.5, values.shape)
    values = np.clip(np.round(values), -2, 2) if whole else values
    return np.where(random.random(values.shape) < density, values, np.nan)


def every_pair(dense):
    return tuple(index.ravel() for index in np.indices(dense.shape))


def mean_of(values):
    return np.nanmean(values) if np.isfinite(values).any() else 0.0


def bias(dense, model):
    mean, users, items = np.nanmean(dense), np.zeros(len(dense)), np.zeros(len(dense.T))

    def shrunk(errors, penalty):
        return np.nansum(errors) / max(np.isfinite(errors).sum() + penalty, 1)

    for _ in range(model.offset_sweeps):
        items = np.array([shrunk(column - mean - users, model.item_penalty) for column in dense.T])
        users = np.array([shrunk(row - mean - items, model.user_penalty) for row in dense])
    return mean + users[:, None] + items


def similarity(x, y, model):
    both = np.isfinite(x + y)
    x, y, n = x[both], y[both], both.sum()
    if n < model.min_support:
        return 0.0
    if model.similarity == "pearson":
        x, y = n * x - x.sum(), n * y - y.sum()
    if min(x @ x, y @ y) < 1e-20:
        return 0.0
    shrink = (n - 1) / (n - 1 + model.shrinkage) if model.shrinkage else 1
    # Rounded, so that values which are equal on paper tie.
    return round(x @ y / np.sqrt((x @ x) * (y @ y)) * shrink, 13)


def neighbour_estimates(dense, model):
    """Each pair's estimate, and whether it had neighbours."""
    expected = bias(dense, model)
    if model.between == "users":
        dense, expected = dense.T, expected.T
    centre = {
        "adjusted_cosine": np.array([[mean_of(row)] for row in dense]),
        "pearson_overall": np.array([mean_of(column) for column in dense.T]),
        "pearson_baseline": expected,
    }
    columns = (dense - centre.get(model.similarity, 0)).T
    alike = np.array([[similarity(x, y, model) for y in columns] for x in columns])
    base = {"none": 0, "mean": [mean_of(column) for column in dense.T], "bias": expected}
    base = np.broadcast_to(base[model.baseline], dense.shape)
    estimates, found = expected.copy(), np.zeros(dense.shape, bool)
    for user, item in np.ndindex(dense.shape):
        rated = [j for j in np.flatnonzero(np.isfinite(dense[user])) if j != item]
        near = sorted((j for j in rated if alike[item, j] > 0), key=lambda j: -alike[item, j])
        if near := near[: model.k]:
            deviation = np.average((dense - base)[user, near], weights=alike[item, near])
            estimates[user, item], found[user, item] = base[user, item] + deviation, True
    return (estimates.T, found.T) if model.between == "users" else (estimates, found)
