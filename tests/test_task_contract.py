"""What every task promises the evaluation loop."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from foldwise.core.context import Context
from foldwise.execution.experiment import RECIPES
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace

TRAIN, TEST = np.arange(0, 600, 2), np.arange(1, 600, 2)
SETTINGS = {
    "tabular": ["dataset.target=rating", "features.drop=[user,item]", "features.scale=standard"],
    "ratings": ["dataset.target=rating", "dataset.user=user", "dataset.item=item"],
    "clicks": ["dataset.user=user", "dataset.item=item", "dataset.weight=rating"],
    "forecast": [
        *("dataset.target=rating", "dataset.group=shop", "dataset.time=day"),
        *("forecast.horizon=20", "features.drop=[user,item]"),
    ],
}
every_task = pytest.mark.parametrize("name", RECIPES)


def rows():
    random = np.random.default_rng(0)
    users, items = np.divmod(random.permutation(40 * 25)[:600], 25)
    hint = random.normal(size=600)
    rating = np.clip(np.round(3 + users % 3 - items % 2 + hint / 2), 1, 5)
    frame = pd.DataFrame({"user": users, "item": items, "hint": hint, "rating": rating})
    # The test rows come after the training rows, as a forecast needs.
    return frame.assign(shop=frame.index // 40, day=frame.index % 40 // 2 + frame.index % 2 * 20)


def posed(name, frame=None):
    experiment = compose_study(None, SETTINGS[name], has_data=True).jobs[0].experiment
    assert experiment.recipe.task == name
    return Workspace(experiment, rows() if frame is None else frame).task(
        experiment
    ), experiment.recipe


def predicted(task, recipe, context=None, test=TEST):
    return task.fit(recipe, TRAIN, context or Context()).predict(test)[task.target.columns[0]]


@every_task
def test_nothing_is_learnt_from_the_test_rows(name):
    changed = rows()
    changed.loc[TEST, "rating"] = 6 - changed.loc[TEST, "rating"]
    (task, recipe), (other, _) = posed(name), posed(name, changed)
    assert_array_equal(predicted(task, recipe), predicted(other, recipe))
    assert_array_equal(
        *(one.baseline(TRAIN, TEST)[task.target.columns[0]] for one in (task, other))
    )


@every_task
def test_sharing_threads_and_travel_change_no_digit(name):
    task, recipe = posed(name)
    first = predicted(task, recipe)
    assert_array_equal(predicted(task, recipe, Context(jobs=2)), first)
    assert_array_equal(predicted(pickle.loads(pickle.dumps(task)), recipe), first)
