"""Subset scores by definition: encode each fold, drop aliased columns in order, and refit."""

from itertools import combinations

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold


def subsets_of(features, always=(), max_size=None):
    sizes = range(1 + (len(features) if max_size is None else max_size))
    return [s for size in sizes for s in combinations(features, size) if set(always) <= set(s)]


def encoded(frame, train, test, features, intercept=True):
    """The columns of each feature in both sets of rows. A new level gets the levels' shares."""

    def columns(name, rows):
        if train[name].dtype.kind in "fi":
            return rows[name].fillna(train[name].median()).to_numpy(float)[:, None]
        levels = [level for level in frame[name].unique()[::-1] if level in set(train[name])]
        levels = np.array(levels if intercept else sorted(levels))
        known, own = ((part[name].to_numpy()[:, None] == levels) * 1.0 for part in (train, rows))
        own[~own.any(axis=1)] = np.average(known, axis=0, weights=weights_of(train))
        return own if intercept else own[:, 1:]

    return [{name: columns(name, rows) for name in features} for rows in (train, test)]


def matrix(columns, subset, rows, intercept=True):
    return np.hstack([np.ones((rows, int(intercept))), *(columns[name] for name in subset)])


def independent(X):
    kept = list(range(X.shape[1]))
    if not kept or np.linalg.matrix_rank(X) == len(kept):
        return kept
    kept = []
    for column in range(X.shape[1]):
        if np.linalg.matrix_rank(X[:, [*kept, column]]) > len(kept):
            kept.append(column)
    return kept


def ols(X, y, weights, new):
    kept, root = independent(X), np.sqrt(weights)
    return new[:, kept] @ np.linalg.lstsq(X[:, kept] * root[:, None], y * root)[0]


def ridge(alpha):
    def predict(X, y, weights, new):
        means = np.average(X, axis=0, weights=weights)
        spreads = np.sqrt(np.average((X - means) ** 2, axis=0, weights=weights))
        spreads[spreads < 1e-12] = np.inf
        fit = Ridge(alpha, solver="svd").fit((X - means) / spreads, y, weights)
        return fit.predict((new - means) / spreads)

    return predict


def weights_of(frame):
    return frame["w"].to_numpy() / frame["w"].mean() if "w" in frame else np.ones(len(frame))


def cv_scorer(frame, predict=ols, intercept=True, folds=5):
    features = [name for name in frame if name not in ("y", "w")]
    splits = list(KFold(folds, shuffle=True, random_state=0).split(frame))
    columns = [
        encoded(frame, frame.iloc[train], frame.iloc[test], features, intercept)
        for train, test in splits
    ]
    y, weights = frame["y"].to_numpy(), weights_of(frame)

    def score(subset):
        predicted = np.empty(len(y))
        for (train, test), (own, other) in zip(splits, columns, strict=True):
            X = matrix(own, subset, len(train), intercept)
            new = matrix(other, subset, len(test), intercept)
            predicted[test] = predict(X, y[train], weights[train], new)
        return np.average((y - predicted) ** 2, weights=weights)

    return score


def fit_scorer(frame, statistic, intercept=True):
    """An attribute of statsmodels' fit, or Mallows' Cp."""
    features = [name for name in frame if name not in ("y", "w")]
    columns = encoded(frame, frame, frame, features, intercept)[0]
    y, weights = frame["y"].to_numpy(), weights_of(frame)

    def fit(subset):
        X = matrix(columns, subset, len(frame), intercept)
        return sm.WLS(y, X[:, independent(X)], weights, hasconst=intercept).fit()

    variance = fit(features).scale if statistic == "cp" else None

    def score(subset):
        result = fit(subset)
        if statistic == "cp":
            return result.ssr / variance - len(frame) + 2 * len(result.params)
        return getattr(result, {"adj_r2": "rsquared_adj", "rss": "ssr"}.get(statistic, statistic))

    return score


def plain(rows=60, features=6, seed=0):
    random = np.random.RandomState(seed)
    X = random.standard_normal((rows, features)) + random.standard_normal((rows, 1))
    y = X @ (random.standard_normal(features) * (random.rand(features) < 0.6))
    frame = pd.DataFrame(X + 3, columns=[f"x{number}" for number in range(features)])
    return frame.assign(y=y + random.standard_normal(rows))


def awkward(rows=50, seed=0, rare=True):
    """Text, a gap, a constant, a copy and a sum. With `rare`, also levels that folds lack."""
    random = np.random.RandomState(seed)
    frame = plain(rows, 3, seed)
    frame.insert(1, "copy", frame["x2"])
    frame.insert(2, "text", random.choice(["b", "c", "d"], rows))
    frame.insert(3, "constant", 7.0)
    frame.insert(6, "sum", frame["x0"] + frame["x2"])
    frame["y"] += 2.0 * (frame["text"] == "c")
    frame.loc[5, "x1"] = np.nan
    if rare:
        frame.loc[[0, 1], "text"] = "a", "z"
        # This equals a level of `text` in the one fold that tests row 2, and differs in that row.
        frame.insert(0, "near", 1.0 * ((frame["text"] == "c") ^ (frame.index == 2)))
    return frame


def by_subset(table, column="score"):
    subsets = (tuple(text.split("|")) if text else () for text in table["features"].fillna(""))
    return dict(zip(subsets, table[column], strict=True))
