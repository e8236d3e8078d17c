"""`dataset.sample`, and the batches that it and the joins read."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from foldwise.data.sources import batches

ROWS = pd.DataFrame({"at": np.arange(3000), "firm": np.arange(3000) ** 2 % 293, "y": 0.5})


def test_a_sample_is_even_and_the_same_in_any_format_or_batches(write, load, monkeypatch):
    write(rows=ROWS)
    ROWS.to_parquet("rows.parquet")
    whole = load(sample=400)
    assert (len(whole.frame), whole.files[0]["rows"]) == (400, 3000)
    assert whole.frame["at"].is_monotonic_increasing and whole.frame["at"].is_unique
    assert stats.kstest(whole.frame["at"] / 3000, "uniform").pvalue > 0.01
    monkeypatch.setattr(batches, "BATCH_BYTES", 4000)
    for path in "rows.csv", "rows.parquet":
        assert load(path=path, sample=400).frame.equals(whole.frame)
    assert load(sample=5000).frame.equals(load().frame)


@pytest.mark.parametrize("size", [5, 400])
def test_groups_are_drawn_whole(size, write, load, small_batches):
    write(rows=ROWS)
    frame = load(sample=size, group="firm").frame
    assert frame["at"].tolist() == ROWS["at"][ROWS["firm"].isin(frame["firm"])].tolist()
    largest = ROWS["firm"].value_counts().max()
    assert frame["firm"].nunique() == 1 if size == 5 else size - largest < len(frame) <= size


def test_batches_keep_titles_footers_and_line_numbers_apart(load, small_batches):
    lines = ROWS.to_csv(index=False).splitlines()
    lines[2500] += ",extra"
    Path("rows.csv").write_text("\n".join(["Our firms", "", *lines, "Total,,1500"]))
    data = load(sample=5000, footer=1)
    assert data.frame.equals(load(footer=1).frame)
    assert data.output.tables["dropped"]["line"].tolist() == [3004, 2503]
    assert len(load(sample=50, footer=1).frame) == 50
