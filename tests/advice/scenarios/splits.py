import numpy as np
import pandas as pd

from tests.advice.scenario import error, finding, noise, table

RATINGS = "dataset.user=user", "dataset.item=item"


def patients():
    ids = np.arange(90) // 3
    return table(90, patient_id=ids).assign(y=5 * noise(30)[ids] + noise(90, 2))


def ratings(users=20, items=6):
    pairs = [(user, item) for user in range(users) for item in range(items)]
    frame = pd.DataFrame(pairs, columns=["user", "item"])
    return frame.assign(y=np.resize([1, 2, 3, 4, 5, 3, 2], len(frame)))


@finding("twins")
def patients_on_both_sides():
    return patients(), "split=kfold"


@finding("time_order")
def a_random_walk():
    days = pd.date_range("2020-01-01", periods=200)
    frame = table(200, day=days).assign(y=(noise(200) + np.arange(200) / 60).cumsum())
    return (frame.assign(a=np.arange(200) + noise(200)),)


@error("found no repeated subjects")
def no_subjects_to_find():
    return table(), "model=mean", "split=group", "split.find=true"


@error("needs more distinct times")
def one_time():
    return table(day="2020-01-01"), "model=mean", "split=cutoff", "split.column=day"


@error("needs users with more ratings")
def one_rating_each():
    frame = ratings(60, 1).assign(item=np.arange(60) % 4)
    return frame, *RATINGS, "model=bias", "ranking=none", "split=user_share"


@error("nothing to score")
def clicks_without_lists():
    return ratings(), *RATINGS, "~dataset.target", "model=ease", "ranking=none"


@error("nothing to learn")
def one_class_at_first():
    frame = table(t=range(60)).assign(y=[0] * 30 + [0, 1] * 15)
    return frame, "model=logistic", "dataset.time=t"


@error("but there are only")
def more_folds_than_groups():
    groups = "split=group", "split.column=g", "split.folds=9"
    return table(g=np.resize(list("pqrs"), 60)), "model=mean", *groups


@error("but there are only")
def one_group():
    return table(g="p"), "model=mean", "split=group", "split.column=g", "split.folds=2"


@finding("twins", then="training row")
def patients_that_the_run_keeps_together():
    return (patients(),)


@finding("twins")
def copies_that_the_run_keeps_together():
    return (pd.concat([table(), table()]),)


@finding("twins")
def copies_on_both_sides():
    return pd.concat([table(), table()]), "split=kfold"


@finding("many_fallbacks")
def users_that_training_lacks():
    by_user = "split=group", "split.column=user"
    return ratings(20, 12), *RATINGS, "model=als", "ranking=none", *by_user


@finding("loses_to_popular")
def lists_by_predicted_rating():
    # Each user rates the items of one taste. Obscure items get the top marks.
    random = np.random.default_rng(0)
    rows = [(u, u % 2 * 8 + i, 4) for u in range(60) for i in random.choice(8, 6, replace=False)]
    rows += [(u, 16 + u // 2, 5) for u in range(60)]
    frame = pd.DataFrame(rows, columns=["user", "item", "y"])
    return (
        frame,
        *RATINGS,
        "model=bias",
        "ranking.by=rating",
        "ranking.threshold=4",
        "split=holdout",
    )
