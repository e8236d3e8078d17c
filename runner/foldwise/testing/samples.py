"""Small generated tables on which parts are checked, one for each kind of target."""

from __future__ import annotations

from typing import NamedTuple

from foldwise.core.lazy import np, pd
from foldwise.data.generated.ratings import generate


class Sample(NamedTuple):
    """A table, and the overrides that say what to predict in it."""

    frame: pd.DataFrame
    overrides: tuple[str, ...]


def sample_for(kind: str) -> Sample | None:
    """The sample for a kind of target, or for `ratings`. None if there is no such sample.

    A tabular sample has the numbers `a` (with gaps) and `b`, the text `kind`, and the target `y`.
    """
    if kind in ("ratings", "lists"):
        ratings, ids = generate(users=60, items=40, ratings=900), _USER_AND_ITEM
        if kind == "ratings":
            return Sample(ratings, (*ids, "dataset.target=rating"))
        return Sample(ratings, (*ids, "dataset.weight=rating"))
    random, rows = np.random.default_rng(0), 160
    a, b, level = (
        random.normal(5, 2, rows),
        random.uniform(1, 9, rows),
        random.integers(4, size=rows),
    )
    signal = (a - 5) / 2 - (b - 5) / 5 + level / 3
    number = 20 + 3 * signal + random.normal(size=rows)
    targets = {
        "number": (number, ()),
        "quantile": (number, ()),
        "classes": (np.where(signal + random.logistic(0, 0.5, rows) > 0.5, "yes", "no"), ()),
        "amount": (random.poisson(np.exp(1 + signal / 2)), ("dataset.exposure=years",)),
        "successes": (
            np.random.default_rng(1).binomial(20, 1 / (1 + np.exp(-signal))),
            ("dataset.trials=tries",),
        ),
    }
    if kind == "series":  # Every fourth row, which the checks hold out, is its series' last.
        shop, week = np.divmod(np.arange(rows), 4)
        return Sample(pd.DataFrame({"shop": shop, "week": week, "y": number}), _SERIES)
    lifetime = np.random.default_rng(2).exponential(30 * np.exp(-signal))
    followed = np.random.default_rng(3).uniform(10, 60, rows)
    targets["duration"] = np.minimum(lifetime, followed).round(1), ("dataset.event=ended",)
    if kind not in targets:
        return None
    y, overrides = targets[kind]
    frame = pd.DataFrame({"a": a, "b": b, "kind": np.array(list("pqrs"))[level], "y": y})
    frame.loc[::11, "a"] = np.nan
    if kind == "amount":
        frame["years"] = random.uniform(0.8, 1.2, rows)
    if kind == "successes":
        frame["tries"] = 20
    if kind == "duration":
        frame["ended"] = 1 * (lifetime < followed)
    return Sample(frame, ("dataset.target=y", *overrides))


_SERIES = "dataset.target=y", "dataset.group=shop", "dataset.time=week", "forecast.horizon=1"
_USER_AND_ITEM = "dataset.user=user", "dataset.item=item"
