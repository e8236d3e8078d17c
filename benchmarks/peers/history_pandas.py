"""Windows over a log by a merge and a groupby. Usage: ROWS ORDERS OUTPUT"""

import sys
import time

import pandas as pd

started = time.perf_counter()
rows, orders = (
    pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path, parse_dates=[date])
    for path, date in zip(sys.argv[1:3], ["cutoff", "placed"], strict=True)
)
pairs = rows.reset_index(names="row").merge(orders, on="customer")
pairs["age"] = (pairs["cutoff"] - pairs["placed"]) / pd.Timedelta(days=1)
pairs = pairs.loc[pairs["age"] > 0, ["row", "age", "amount"]]
for days in 30, 90:
    amounts = pairs[pairs["age"] <= days].groupby("row")["amount"]
    rows[f"orders.count_{days}d"] = amounts.size().reindex(rows.index, fill_value=0)
    rows[f"orders.amount.sum_{days}d"] = amounts.sum().reindex(rows.index, fill_value=0)
    for statistic in "mean", "min", "max":
        rows[f"orders.amount.{statistic}_{days}d"] = amounts.agg(statistic)
rows["orders.days_since_last"] = pairs.groupby("row")["age"].min()
rows.to_parquet(sys.argv[3])
print(time.perf_counter() - started)
