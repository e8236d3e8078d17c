"""The reference lists every kind of finding."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_kind_of_finding_is_listed():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("runner/foldwise/**/*.py"))
    kinds = set(re.findall(r'[Ff]inding\(\s*"(\w+)"', source))
    page = (ROOT / "docs/reference/findings.md").read_text("utf-8")
    assert {"leak", "short_series"} <= kinds
    assert kinds - set(re.findall(r"`(\w+)`", page)) == set()
