"""The `implicit` package's ALS, in foldwise's folds and by its protocol for lists.

fit FILE SETTINGS MODEL   fit to a holdout of clicks, score 20,000 users' lists, save the model
all MODEL CSV             write every user's list
tuned FILE                the best mean nDCG of a grid, on five folds of ratings
"""

import itertools
import json
import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # As the package asks.

import numpy as np
import pandas as pd
import pyarrow as pa
from implicit.cpu.als import AlternatingLeastSquares
from pyarrow import csv
from rating_folds import folds
from scipy import sparse


def indexed(table):
    users, items = (pd.factorize(table.iloc[:, side], sort=True)[0] for side in (0, 1))
    return table.assign(user=users, item=items), (users.max() + 1, items.max() + 1)


def as_matrix(rows, shape):
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows["user"], rows["item"])), shape)


def fitted(matrix, settings):
    model = AlternatingLeastSquares(random_state=0, **settings)
    model.fit(matrix, show_progress=False)
    return model


def ndcgs(model, seen, liked, most_users):
    users = np.flatnonzero(liked.getnnz(axis=1))
    users = np.sort(np.random.RandomState(0).permutation(users)[:most_users])
    lists, _ = model.recommend(users, seen[users], N=10)
    hits, gains = liked[users[:, None], lists].toarray(), 1 / np.log2(np.arange(2, 12))
    return hits @ gains / np.cumsum(gains)[np.minimum(liked[users].getnnz(axis=1), 10) - 1]


def fit(path, settings, saved):
    table, shape = indexed(pd.read_csv(path, engine="pyarrow"))
    train, test = (as_matrix(rows, shape) for rows in next(folds(table, "holdout")))
    model = fitted(train, json.loads(settings))
    model.save(saved)
    sparse.save_npz(f"{saved}.seen", train + test, compressed=False)
    return {"ndcg": ndcgs(model, train, test, 20_000).mean()}


def every_list(saved, output):
    model, seen = AlternatingLeastSquares.load(saved), sparse.load_npz(f"{saved}.seen.npz")
    users, started = np.arange(seen.shape[0]), time.perf_counter()
    lists, _ = model.recommend(users, seen, N=10)
    seconds = time.perf_counter() - started
    ranks = np.tile(np.arange(1, 11), len(users))
    csv.write_csv(
        pa.table({"user": users.repeat(10), "rank": ranks, "item": lists.ravel()}), output
    )
    return {"seconds": seconds}


def tuned(path):
    """The grid is judged on the first fold's test rows, which favours the peer."""
    table, shape = indexed(pd.read_csv(path))
    grid = list(itertools.product(("rated", "liked"), (8, 32), (10, 40, 160), (1, 3)))
    scores = []
    for train, test in folds(table, "kfold"):
        liked = [
            as_matrix(rows[rows["rating"] >= train["rating"].mean()], shape)
            for rows in (train, test)
        ]
        inputs, found = {"rated": as_matrix(train, shape), "liked": liked[0]}, {}
        for key in grid:
            settings = dict(zip(("factors", "regularization", "alpha"), key[1:], strict=True))
            found[key] = ndcgs(fitted(inputs[key[0]], settings), inputs["rated"], liked[1], 1000)
        grid = [max(found, key=lambda key: found[key].mean())]
        scores.extend(found[grid[0]])
    return {"ndcg": np.mean(scores), "settings": grid[0]}


job = {"fit": fit, "all": every_list, "tuned": tuned}[sys.argv[1]]
print(json.dumps(job(*sys.argv[2:])))
