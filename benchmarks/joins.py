"""Histories from a log of events, beside Featuretools and a pandas script, and their memory.

FOLDWISE_SCALE=0.1 runs them on a tenth of the rows.
"""

import os
from functools import partial

import numpy as np
from harness import Result, agree, benchmark, command, peer, seconds_of

SCALE = float(os.environ.get("FOLDWISE_SCALE", 1))
CUSTOMERS, EVENTS, LONG_LOG = (int(SCALE * n) for n in (50_000, 5_000_000, 100_000_000))
CUTOFFS = np.array(["2024-03-01", "2024-06-01", "2024-09-01", "2024-12-01"], "datetime64[s]")
EXPERIMENT = """
dataset:
  path: rows.{0}
  time: cutoff
  joins:
    - {{path: orders.{0}, key: customer, time: placed, windows: [30d, 90d]}}
"""


def write_shop(folder, events, form):
    """Write each customer at four cutoffs, two years of orders, and the experiment on both."""
    import duckdb
    import pyarrow as pa

    customers = np.tile(np.arange(CUSTOMERS), len(CUTOFFS))
    rows = pa.table({"customer": customers, "cutoff": np.repeat(CUTOFFS, CUSTOMERS)})
    with duckdb.connect(config={"memory_limit": "1GB"}) as database:
        database.register("rows", rows)
        database.execute(f"COPY rows TO '{folder}/rows.{form}'")
        database.execute(
            f"""COPY (SELECT (hash(i) % {CUSTOMERS})::BIGINT AS customer,
                TIMESTAMP '2023-01-01' + to_seconds(i * 730 * 86400 // {events}) AS placed,
                (hash(-i) % 20000) / 100 AS amount
            FROM range({events}) AS events(i)) TO '{folder}/orders.{form}'"""
        )
    (folder / "shop.yaml").write_text(EXPERIMENT.format(form))


@benchmark
def histories(scratch):
    """Each is timed as a whole process, and from after its imports until its file is written."""
    import pandas as pd

    from foldwise.execution.prepare import prepare

    again = partial(prepare, str(scratch / "shop.yaml"), [], scratch / "ours.parquet", False)
    peers = {"a pandas script": ("history_pandas.py", "sklearn")}
    for form, label in ("csv", "CSV"), ("parquet", "Parquet"):
        if form == "parquet":
            peers["Featuretools"] = "history_featuretools.py", "featuretools"
        write_shop(scratch, EVENTS, form)
        ours = command("prepare", "shop.yaml", "-o", "ours.parquet", cwd=scratch, times=3)
        imported = min(seconds_of(again)[0] for _ in range(3))
        found = pd.read_parquet(scratch / "ours.parquet").filter(like="orders.")
        work = f"Histories for {len(found):,} rows from {EVENTS:,} events in {label}"
        files = [scratch / name for name in (f"rows.{form}", f"orders.{form}", "theirs.parquet")]
        for name, (script, environment) in peers.items():
            times = 1 if name == "Featuretools" else 2
            theirs = peer(script, *files, environment=environment, times=times)
            agree(found, pd.read_parquet(files[-1]).filter(like="orders.")[found.columns])
            yield Result(work, name, ours.seconds, theirs.seconds)
            yield Result(f"{work}, after imports", name, imported, theirs.answer)


@benchmark
def long_log(scratch):
    import duckdb
    import pandas as pd

    write_shop(scratch, LONG_LOG, "parquet")
    ours = command("prepare", "shop.yaml", "-o", "ours.parquet", cwd=scratch, times=1)
    found = pd.read_parquet(scratch / "ours.parquet")[-CUSTOMERS:]
    expected = duckdb.sql(
        f"""SELECT count(*), sum(amount) FROM '{scratch}/orders.parquet'
        WHERE placed >= DATE '2024-12-01' - 90 AND placed < DATE '2024-12-01'
        GROUP BY customer ORDER BY customer"""
    ).fetchall()
    agree(found[["orders.count_90d", "orders.amount.sum_90d"]], expected)
    work = f"Memory of histories from {LONG_LOG:,} Parquet rows, in {ours.seconds:.0f} s"
    yield Result(work, "the bound", ours.megabytes, 2000, "MB", target=1)

    sample = "dataset.path=orders.parquet", "dataset.time=null", "dataset.joins=[]"
    sample += "dataset.sample=100000", "dataset.group=customer"
    ours = command("prepare", "shop.yaml", *sample, "-o", "ours.parquet", cwd=scratch, times=1)
    work = f"Memory of a sample of {LONG_LOG:,} Parquet rows, in {ours.seconds:.0f} s"
    yield Result(work, "the bound", ours.megabytes, 2000, "MB", target=1)
