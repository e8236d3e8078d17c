from pathlib import Path

import numpy as np
import pandas as pd

from tests.advice.scenario import error, finding, table

START = pd.Timestamp("2024-01-01")


def with_orders(days):
    """Sixty customers, whose orders on these days give the target at three cutoffs."""
    buyers = np.random.default_rng(0).integers(60, size=len(days))
    orders = pd.DataFrame({"customer": buyers, "placed": START + pd.to_timedelta(days, "D")})
    orders.to_csv("orders.csv", index=False)
    return (
        "dataset.time=cutoff",
        "dataset.joins=[{path: orders.csv, key: customer, time: placed}]",
        "dataset.outcome={history: orders, window: 20d, value: count}",
        "dataset.outcome.cutoffs=[2024-03-01,2024-04-01,2024-05-01]",
        "model=mean",
    )


@error("has the keys '07' and '7'")
def two_spellings_of_a_key():
    Path("shops.csv").write_text("shop,size\n7,10\n8,20\n")
    shops = table(shop=np.resize(["07", "7", "8"], 60))
    return shops, "dataset.joins=[{path: shops.csv, key: shop}]", "model=mean"


@finding("stray_events")
def an_order_in_a_mistyped_year():
    return table(customer=range(60)).drop(columns="y"), *with_orders([*range(200), 4000])


@finding("later_dates")
def a_date_of_leaving():
    customers = table(customer=range(60), closed=START + pd.to_timedelta(range(60), "W"))
    return customers.drop(columns="y"), *with_orders(range(200))
