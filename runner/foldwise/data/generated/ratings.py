"""Synthetic half-star ratings, made of user and item biases, latent factors and noise."""

from __future__ import annotations

from foldwise.core.lazy import np, pd

_FACTORS = 4
_NOISE = 0.6
"""The standard deviation of the noise."""


def generate(users: int = 600, items: int = 500, ratings: int = 30_000) -> pd.DataFrame:
    """Generate ratings with long-tailed activity and popularity. The best possible RMSE is near
    0.6."""
    random = np.random.RandomState(0)
    activity = 0.15 + random.lognormal(-0.9, 1.2, users).clip(max=items * users / ratings / 2)
    popularity = random.permutation((np.arange(items) + max(30, items / 200)) ** -1.6)
    pairs = np.empty(0, np.int64)
    while missing := ratings - len(pairs):
        raters = np.repeat(np.arange(users), random.multinomial(missing, activity / activity.sum()))
        rated = random.choice(items, missing, p=popularity / popularity.sum())
        pairs = np.sort(np.concatenate([pairs, raters * items + rated]), kind="stable")
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    user, item = np.divmod(pairs, items)
    value = 3.4 + random.normal(0, 0.35, users)[user] + random.normal(0, 0.4, items)[item]
    for _ in range(_FACTORS):
        value += random.normal(0, 0.55, users)[user] * random.normal(0, 0.55, items)[item]
    value += random.normal(0, _NOISE, ratings)
    return pd.DataFrame(
        {
            "user": user + 1,
            "item": item + 1,
            "rating": np.clip(np.round(2 * value) / 2, 0.5, 5),
            "timestamp": random.randint(1_500_000_000, 1_700_000_000, ratings),
        }
    )
