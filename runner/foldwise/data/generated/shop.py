"""A synthetic shop: its customers, their regions, and two years of orders."""

from __future__ import annotations

from foldwise.core.lazy import np, pd

_START, _DAYS = "2023-01-01", 730
_REGIONS = {"coast": 41, "hills": 29, "lakes": 35, "plains": 32, "city": 52}
"""Each region's mean income, in thousands."""


def generate(customers: int = 1500) -> dict[str, pd.DataFrame]:
    """Each customer orders at a rate of their own, until they leave for good without saying so.

    Members stay longer. Richer regions spend more on an order, which has no bearing on leaving.
    """
    random = np.random.RandomState(0)
    region = random.randint(len(_REGIONS), size=customers)
    is_member = random.rand(customers) < 0.3
    joined = random.randint(_DAYS - 100, size=customers)
    stay = random.exponential(np.where(is_member, 900, 350))
    days = np.minimum(stay, _DAYS - joined)
    buyer = np.repeat(np.arange(customers), random.poisson(days * random.gamma(3, 0.02, customers)))
    day = joined[buyer] + days[buyer] * random.rand(len(buyer))
    income = np.array(list(_REGIONS.values()), float)
    start = np.datetime64(_START, "s")
    orders = pd.DataFrame(
        {
            "customer": buyer + 1,
            "placed": start + (day * 86_400).astype("timedelta64[s]"),
            "amount": (income[region[buyer]] * random.lognormal(0, 0.5, len(buyer))).round(2),
        }
    )
    people = {
        "customer": np.arange(1, customers + 1),
        "region": np.array(list(_REGIONS))[region],
        "member": np.where(is_member, "yes", "no"),
    }
    return {
        "customers": pd.DataFrame(people),
        "regions": pd.DataFrame({"region": list(_REGIONS), "income": income}),
        "orders": orders.sort_values("placed", kind="stable", ignore_index=True),
    }
