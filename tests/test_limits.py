"""Each limit refuses its input in a process whose memory and processor time are capped."""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits")

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from foldwise.cli.main import entry
entry()
"""
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(20))


def wide():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 301))).add_prefix("x")
    frame.to_csv("wide.csv", index=False)
    return "dataset.path=wide.csv", "dataset.target=x0", "features.degree=5"


def bomb():
    """Four gigabytes in four megabytes."""
    Path("bomb.csv.gz").write_bytes(
        gzip.compress(b"a,b\n") + gzip.compress(b"1,2\n" * 250_000) * 4000
    )
    return "dataset.path=bomb.csv.gz", "dataset.target=b", "limits.unpacked_bytes=1e8"


def document(text):
    Path("study.yaml").write_text(text)
    return ("study.yaml",)


CASES = {
    "terms": wide,
    "sweep_jobs": lambda: ("-m", "seed=range(99999)", "split.folds=range(2,99999)"),
    "unpacked_bytes": bomb,
    "yaml_depth": lambda: document("a: " + "[" * 50 + "]" * 50),
    "yaml_values": lambda: document(ALIASES),
    "expression_length": lambda: ("cleaning.rules=[{keep: age in [" + "1," * 1000 + "2]}]",),
    "expression_power": lambda: ("cleaning.rules=[{keep: age > 9 ** 9 ** 999}]",),
}


@pytest.mark.parametrize("limit", CASES)
def test_a_limit_refuses_by_name(limit):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, "run", *CASES[limit]()], capture_output=True, text=True
    )
    assert (done.returncode, f"limits.{limit}" in done.stderr) == (2, True), done.stderr
    assert not Path("outputs").exists()
