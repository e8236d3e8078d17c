"""Windows over a log by Featuretools' cutoff times. Usage: ROWS ORDERS OUTPUT"""

import sys
import time

import featuretools as ft
import pandas as pd

started = time.perf_counter()
rows, orders = (
    pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path, parse_dates=[date])
    for path, date in zip(sys.argv[1:3], ["cutoff", "placed"], strict=True)
)
shop = ft.EntitySet()
shop.add_dataframe(rows[["customer"]].drop_duplicates(), "customers", index="customer")
types = {"customer": "Integer", "placed": "Datetime", "amount": "Double"}
shop.add_dataframe(orders, "orders", "order", types, make_index=True, time_index="placed")
shop.add_relationship("customers", "customer", "orders", "customer")
cutoffs = rows.rename(columns={"cutoff": "time"})[["customer", "time"]]


def summaries(primitives, window=None):
    return ft.dfs(
        entityset=shop,
        target_dataframe_name="customers",
        agg_primitives=primitives,
        trans_primitives=[],
        max_depth=1,
        cutoff_time=cutoffs,
        training_window=window,
        include_cutoff_time=False,
    )[0].astype(float)


for days in 30, 90:
    found = summaries(["count", "sum", "mean", "min", "max"], f"{days} days")
    rows[f"orders.count_{days}d"] = found["COUNT(orders)"].to_numpy()
    for statistic in "sum", "mean", "min", "max":
        column = found[f"{statistic.upper()}(orders.amount)"]
        rows[f"orders.amount.{statistic}_{days}d"] = column.to_numpy()
seconds = summaries(["time_since_last"])["TIME_SINCE_LAST(orders.placed)"]
rows["orders.days_since_last"] = seconds.to_numpy() / 86_400
rows.to_parquet(sys.argv[3])
print(time.perf_counter() - started)
