"""Small made-up data, as tables and as designs."""

import numpy as np
import pandas as pd
from scipy import sparse

import foldwise
from foldwise.tabular.design.base import Design, Term


def table(rows=120, seed=0):
    """Two numbers, a text column, and a target with uneven noise."""
    random = np.random.default_rng(seed)
    a, b = random.normal(5, 2, rows), random.uniform(100, 200, rows)
    kind = random.integers(4, size=rows)
    y = 40 + 2 * a - 0.1 * b + 1.5 * kind + random.normal(size=rows) * (0.5 + kind / 2)
    return pd.DataFrame({"a": a, "b": b, "kind": np.array(list("pqrs"))[kind], "y": y})


def terms_of(frame):
    terms = pd.get_dummies(frame.drop(columns="y"), prefix_sep="=", drop_first=True)
    return terms.astype(float)


def every_level(frame):
    """As models get them: the levels of `kind` by their first rows in `table()`, last first."""
    terms = pd.get_dummies(frame.drop(columns="y"), prefix_sep="=").astype(float)
    return terms[["a", "b", *(f"kind={level}" for level in table()["kind"].unique()[::-1])]]


def run(frame, *overrides):
    return foldwise.run(None, ["dataset.target=y", "output.report=false", *overrides], data=frame)


def bundled(shared, name, *overrides):
    return foldwise.run(name, [f"data_dir={shared}", "output.report=false", *overrides])


def score(run, metric="rmse"):
    return run.metrics.set_index(["predictor", "part", "metric"])["value"]["model", "test", metric]


def statistics(run):
    return run.fit.set_index("statistic")["value"]


def kinds(run):
    return set(run.findings["kind"])


def design(X, y, weights=None, is_sparse=False):
    """A column of zeros and ones counts as a level of the text column `text`."""
    X = np.asarray(X, float)
    levels = np.isin(X, [0, 1]).all(axis=0) & (X == 0).any(axis=0)
    terms = tuple(
        Term(f"x{at}", "text" if level else f"x{at}", bool(level))
        for at, level in enumerate(levels)
    )

    matrix = sparse.csc_array if is_sparse else np.asfortranarray
    return ArrayOrigin(X, y, terms, weights, matrix).design(np.arange(len(y)))


class ArrayOrigin:
    """Stands in for a table and its encoding."""

    def __init__(self, X, y, terms, weights=None, matrix=np.asfortranarray):
        self.X, self.y, self.terms, self.weights, self.matrix = X, y, terms, weights, matrix
        self.frame = pd.DataFrame(index=np.arange(len(y)) + 1)

    def design(self, rows):
        weights = None if self.weights is None else self.weights[rows]
        features = tuple(dict.fromkeys(term.feature for term in self.terms))
        X = self.matrix(self.X[rows])
        return Design(X, self.y[rows], self.terms, rows, weights, features, self)

    def split(self, train, test):
        return self.design(train), self.design(test)

    def moments(self, rows):
        return None


def correlated(rows, columns, seed):
    """Columns of unlike scales that share a factor, and a target that depends on a few."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)) + 2 * random.normal(size=(rows, 1))
    y = X[:, :3].sum(axis=1) + random.normal(size=rows) + 7
    return X * 10.0 ** random.integers(-2, 3, columns) + 3, y


def shops(rows=2400, count=200, seed=0, slopes=0.0, confounding=0.0):
    """Each shop has an effect, and perhaps its own slope in `x`. The noise is 0.5."""
    effects, own_slopes = np.random.default_rng(99).normal(size=(2, count))
    random = np.random.default_rng(seed)
    shop = random.integers(count, size=rows)
    x, z = random.normal(size=rows) + confounding * effects[shop], random.uniform(-2, 2, rows)
    truth = effects[shop] + (1 + slopes * own_slopes[shop]) * x + 2 * np.sin(2 * z)
    frame = pd.DataFrame({"shop": [f"Shop {number}" for number in shop], "x": x, "z": z})
    return frame.assign(y=truth + random.normal(0, 0.5, rows)), truth
