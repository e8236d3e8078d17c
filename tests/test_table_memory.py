"""A table that does not fit in memory is refused with its size, in every format."""

import gzip
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from pyarrow import parquet

from foldwise.core import machine
from foldwise.core.estimates import PROGRAM_BYTES
from foldwise.data.formats.blocks import BlockParser

ROWS, COLUMNS = 100_000, 40
TABLE_MB = 8 * ROWS * COLUMNS / 1e6
HEADER = ",".join(f"v{number}" for number in range(COLUMNS)) + "\n"
CSV = HEADER + ("1," * (COLUMNS - 1) + "1\n") * ROWS


def show(cli, path):
    """Plan a run where there is room for a table of 5 MB and its copy."""
    limit = f"limits.memory_bytes={PROGRAM_BYTES + 10e6:.0f}"
    return cli("show", f"dataset.path={path}", "dataset.target=v0", limit)


def stated_megabytes(result):
    assert result.status == 2 and "260 MB is allowed" in result.err
    assert "dataset.sample" in result.err and "limits.memory_bytes" in result.err
    return float(re.search(r"a table of ([\d.]+) MB", result.err)[1])


def numbers(rows=ROWS):
    return pd.DataFrame(np.ones((rows, COLUMNS))).add_prefix("v")


def test_a_csv_file_is_judged_by_its_first_rows(cli, monkeypatch):
    Path("big.csv").write_bytes(CSV.encode())
    parsed, parse = [], BlockParser.__call__
    monkeypatch.setattr("foldwise.data.formats.delimited._MOST_THREADS", 1)
    monkeypatch.setattr(BlockParser, "__call__", lambda *args: parsed.append(1) or parse(*args))
    assert stated_megabytes(show(cli, "big.csv")) == pytest.approx(TABLE_MB, rel=0.05)
    assert len(parsed) == 1


def test_parquet_is_judged_by_its_metadata(cli):
    Path("parts").mkdir()
    for name in "parts/0.parquet", "parts/1.parquet":
        numbers().to_parquet(name)
    assert stated_megabytes(show(cli, "parts/0.parquet")) == TABLE_MB
    assert stated_megabytes(show(cli, "parts")) == 2 * TABLE_MB


def test_repeated_text_in_parquet_counts_at_its_decoded_size(cli):
    table = pa.table({"v0": np.ones(ROWS), "remark": pa.repeat("x" * 300, ROWS)})
    parquet.write_table(table, "text.parquet")
    assert stated_megabytes(show(cli, "text.parquet")) == pytest.approx(table.nbytes / 1e6, 0.05)


def write_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        numbers(10_000).to_sql("rows", database, index=False)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("big.csv.gz", lambda path: path.write_bytes(gzip.compress(CSV.encode(), 1))),
        ("accents.csv", lambda path: path.write_text(CSV.replace("v1,", "é,"), "cp1252")),
        ("big.jsonl", lambda path: path.write_text('{"v0": 1, "v1": 2}\n' * 400_000)),
        ("big.dta", lambda path: numbers(20_000).astype("int8").to_stata(path)),
        ("big.sqlite", write_sqlite),
    ],
)
def test_other_formats_are_refused_too(cli, name, write):
    write(Path(name))
    assert stated_megabytes(show(cli, name)) >= 5


@pytest.mark.parametrize(
    "command", ["run dataset.path={} dataset.target=v0", "init {} --target v0"]
)
def test_a_failed_allocation_is_a_message(cli, monkeypatch, command):
    def fail(*_):
        raise pa.ArrowMemoryError("malloc of size 4194304 failed")

    numbers(10).to_parquet("small.parquet")
    monkeypatch.setattr(parquet.ParquetFile, "read", fail)
    result = cli(*command.format("small.parquet").split())
    assert result.status == 2
    assert re.search(r"needs more than the [\d.,]+ [MG]B of memory", result.err)


def test_every_platform_has_a_default_memory_limit():
    assert 0 < machine.available_memory() <= psutil.virtual_memory().total
