import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldwise.config.building import build
from foldwise.config.limits import Limits
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.dataset import Dataset
from foldwise.data.load import load_data
from foldwise.data.loading.new_rows import load_new
from foldwise.data.sources import batches


@pytest.fixture(scope="session")
def write():
    """Write each text or DataFrame to the CSV file of that name."""

    def call(**tables):
        for name, table in tables.items():
            text = table if isinstance(table, str) else table.to_csv(index=False)
            Path(f"{name}.csv").write_text(text, "utf-8", newline="")

    return call


@pytest.fixture(scope="session")
def load():
    """Load rows.csv with these joins, or whatever else the settings name."""

    def call(*joins, rules=(), **settings):
        dataset = build(Dataset, {"path": "rows.csv", "joins": joins, **settings}, "dataset")
        return load_data(dataset, build(Cleaning, {"rules": rules}), Path(), Limits())

    return call


@pytest.fixture(scope="session")
def join_new():
    """Read new rows as a loaded dataset with no rules was read, from its stored state."""

    def call(data, rows):
        needed = [name for name in data.frame if name != data.dataset.target]
        return load_new(rows, Cleaning(), json.loads(json.dumps(data.state)), needed, Limits())

    return call


@pytest.fixture
def small_batches(monkeypatch):
    """A file of a few kilobytes is then read in several batches."""
    monkeypatch.setattr(batches, "BATCH_BYTES", 2000)


@pytest.fixture
def shop(write):
    """Write rows.csv, regions.csv and orders.csv, and give the three tables."""
    random, start = np.random.default_rng(3), pd.Timestamp("2024-01-01")
    rows = pd.DataFrame(
        {
            "customer": random.integers(1, 40, 120),
            "region": random.choice(["north", "south"], 120),
            "cutoff": start + pd.to_timedelta(random.integers(100, 200, 120), "D"),
            "y": random.normal(size=120).round(3),
        }
    )
    orders = pd.DataFrame(
        {
            "order_id": np.arange(600),
            "customer": random.integers(3, 45, 600),
            "placed": start + pd.to_timedelta(random.integers(0, 500, 600) * 12, "h"),
            "amount": random.gamma(2, 20, 600).round(2),
        }
    )
    orders.loc[::9, "amount"] = np.nan
    regions = pd.DataFrame({"region": ["south", "north"], "income": [31.5, 27.0]})
    write(rows=rows, regions=regions, orders=orders)
    return rows, regions, orders
