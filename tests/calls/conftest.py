import sys
import textwrap
from pathlib import Path

import pytest

import foldwise


@pytest.fixture
def study(houses):
    """Write mine.py and an experiment on houses.csv beside it, and run that experiment."""

    def run(config, *overrides, code=None, **options):
        if code is not None:
            Path("mine.py").write_text("import numpy as np\n" + textwrap.dedent(code))
        base = "dataset: {path: houses.csv, target: price}\noutput: {report: false}\njobs: 1\n"
        Path("e.yaml").write_text(base + textwrap.dedent(config))
        return foldwise.run("e.yaml", list(overrides), **options)

    yield run
    sys.modules.pop("mine", None)
