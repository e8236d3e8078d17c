"""The parts that docs/architecture.md shows, each added to a copy of the project as one file."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import foldwise

ROOT = Path(__file__).parents[1]


def test_a_metric_a_feature_step_and_a_model_take_one_file_each(houses):
    copy = Path("copy").absolute()
    for folder in "runner", "conf", "experiments", "docs":
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("*.nb?"))
    manual = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    parts = re.findall(r"```python\n# (runner/\S+)\n(.*?)```", manual, re.DOTALL)
    assert len(parts) == 3
    for path, source in parts:
        (copy / path).write_text(source)

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(copy / "runner")}
        subprocess.run([sys.executable, *arguments], env=environment, check=True)

    python(copy / "docs" / "generate.py")
    settings = "features.include=area", "features.cap=0.5", "split=loo", "output.rank_by=shortfall"
    python("-m", "foldwise", "run", "-m", *houses, "model=median,ols", *settings, "output.dir=out")
    python("-m", "foldwise", "predict", "out/0", "houses.csv", "-o", "median.csv")
    python("-m", "foldwise", "predict", "out/1", "houses.csv", "-o", "capped.csv")

    area, price = pd.read_csv("houses.csv")[["area", "price"]].to_numpy().T

    def capped_line(rows):
        capped = np.minimum(area, np.median(area[rows]))
        return np.polyval(np.polyfit(capped[rows], price[rows], 1), capped)

    every = np.arange(len(area))
    left_out = np.array([capped_line(every != row)[row] for row in every])
    best = foldwise.load("out").leaderboard.iloc[0]
    assert best["model"] == "ols"
    assert_allclose(best["shortfall"], np.maximum(price - left_out, 0).mean())
    assert_allclose(pd.read_csv("capped.csv")["predicted"], capped_line(every))
    assert_allclose(pd.read_csv("median.csv")["predicted"], np.median(price))
