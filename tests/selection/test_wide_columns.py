"""Text columns of more levels than one panel of pivots, against refitting each subset."""

import numpy as np
import pandas as pd
import pytest

from tests.tabular.samples import run


def frame():
    random = np.random.default_rng(0)
    shop = random.integers(130, size=700)
    table = pd.DataFrame({"a": random.normal(size=700), "shop": [f"s{n:03}x" for n in shop]})
    table["town"] = [f"t{n // 10:02}x" for n in shop]  # The shop decides it, so it is aliased.
    table["b"] = random.normal(size=700)
    return table.assign(y=table["a"] + random.normal(size=130)[shop] + random.normal(size=700))


@pytest.mark.parametrize(
    ("name", "table"),
    [("exhaustive", "all_subsets"), ("stepwise", "subsets"), ("backward", "subsets")],
)
def test_scores_are_those_of_refitting(name, table):
    data = frame()
    found = run(data, f"selection={name}", "split=none").table(table).dropna(subset="features")
    assert found["features"].str.contains("shop").any()
    for features, score in zip(found["features"], found["score"], strict=True):
        refitted = run(data, f"features.include=[{features.replace('|', ',')}]").predictions
        assert score == pytest.approx(((refitted["actual"] - refitted["predicted"]) ** 2).mean())
