"""A file of ratings in foldwise's folds, for the recommender peers."""

import numpy as np
import pandas as pd


def read_ratings(path):
    return pd.read_csv(path, usecols=[0, 1, 2], header=0, names=["user_id", "item_id", "rating"])


def folds(ratings, split):
    """Training and test frames, as scikit-learn deals them with seed 0."""
    order = np.random.RandomState(0).permutation(len(ratings))
    held = [order[: len(order) - int(0.8 * len(order))]]
    for rows in held if split == "holdout" else np.array_split(order, 5):
        is_test = np.zeros(len(ratings), bool)
        is_test[rows] = True
        yield ratings[~is_test], ratings[is_test]
