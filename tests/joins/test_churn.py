"""A churn study from its tables to its call list and its SQL."""

from pathlib import Path

import pandas as pd

import foldwise

EXPERIMENT = """
dataset:
  path: customers.csv
  target: left
  time: cutoff
  joins:
    - {path: orders.csv, key: customer, time: placed, windows: [20d]}
  outcome:
    {history: orders, window: 20d, value: none, cutoffs: [2024-03-01, 2024-04-01, 2024-05-01]}
output: {report: false}
"""


def test_todays_customers_are_new_rows_and_their_query_returns_their_key(shop, write, cli):
    orders = shop[2].assign(coupon_upc=lambda rows: 51380041013 + rows["order_id"] % 7)
    write(orders=orders, customers=pd.DataFrame({"customer": range(3, 45)}))
    Path("churn.yaml").write_text(EXPERIMENT)
    run = foldwise.run("churn.yaml")
    assert not run.coefficients["term"].str.contains("coupon_upc").any()
    assert "in-sample" not in cli("predict", run.path, "customers.csv", "-o", "risks.csv").out
    assert "is missing" not in Path("risks.csv").read_text()
    assert "Gives    customer, predicted" in (
        cli("export", run.path, "--sql", "sqlite", "-o", "churn.sql").out
    )


def test_few_test_periods_make_the_drivers_tentative_rather_than_none(cli):
    words = " ".join(cli("run", "shop-churn", "output.report=false").out.split())
    assert "tentative" in words and "- a higher “orders.days_since_last” makes “1” more" in words
