"""`init FOLDER`."""

from pathlib import Path

import pandas as pd
import pytest
import yaml


@pytest.fixture
def init(shop, cli):
    """Put the shop's tables in a folder, with these rows, and give the proposed `dataset`."""

    def call(rows):
        Path("shop").mkdir()
        rows.to_csv("shop/visits.csv", index=False)
        shop[1].rename(columns={"region": "ID"}).to_parquet("shop/regions.parquet")
        shop[2].rename(columns={"customer": "Customer_ID"}).to_csv("shop/orders.csv", index=False)
        pd.DataFrame({"customer": [900, 901], "pay": 5}).to_csv("shop/staff.csv", index=False)
        result = cli("init", "shop", "--target", "y")
        assert result.status == 0, result.err
        return yaml.safe_load(Path("shop.yaml").read_text())["dataset"], result.out

    return call


def test_init_proposes_a_history_and_a_lookup_that_run(init, shop, cli):
    dataset, text = init(shop[0])
    assert (dataset["path"], dataset["time"]) == ("shop/visits.csv", "cutoff")
    history = {"file_key": "Customer_ID", "time": "placed", "windows": ["30d", "90d"]}
    assert dataset["joins"] == [
        {"path": "shop/orders.csv", "key": "customer", **history},
        {"path": "shop/regions.parquet", "key": "region", "file_key": "ID"},
    ]
    assert "staff.csv is not joined" in text
    assert cli("prepare", "shop.yaml", "-o", "table.csv").status == 0
    assert {"orders.count_90d", "regions.income"} <= set(pd.read_csv("table.csv"))


def test_events_are_only_offered_if_the_rows_have_no_time(init, shop, cli):
    dataset, text = init(shop[0].rename(columns={"cutoff": "closed"}))
    assert [join["path"] for join in dataset["joins"]] == ["shop/regions.parquet"]
    assert "# - {path: shop/orders.csv" in text
    assert "has a column 'left'" in cli("init", "shop", "--target", "left", "-o", "b.yaml").err
