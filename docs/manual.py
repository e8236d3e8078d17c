"""The examples in a page of the manual, which the tests check and pictures.py draws from."""

import doctest
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).resolve().parent
TUTORIAL = DOCS / "tutorial"
GUIDES = sorted((DOCS / "guides").glob("*.md"))
MATCHING = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
"""In the output that a page shows, `...` stands for any text."""


class Command(NamedTuple):
    """One `$ foldwise` line of a `console` block."""

    arguments: list[str]
    shown: str
    """The part of its output that the page shows, less final dots, which would run into a `...`."""
    status: int


def blocks(text: str, language: str) -> list[str]:
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def write_files(text: str) -> None:
    """Fill the working folder with the tutorial's files, and each block that names its file."""
    shutil.copytree(TUTORIAL, ".", dirs_exist_ok=True)
    for block in blocks(text, "(?:yaml|python)"):
        if named := re.match(r"# ([\w/]+\.(?:yaml|py))\n", block):
            Path(named[1]).parent.mkdir(exist_ok=True)
            Path(named[1]).write_text(block, encoding="utf-8")


def commands(text: str) -> list[Command]:
    found = []
    for example in re.split(r"^\$ foldwise ", "".join(blocks(text, "console")), flags=re.M)[1:]:
        line, _, shown = example.partition("\n")
        status = 2 if shown.startswith("Error") else int(line.endswith("# exit status 1"))
        found.append(Command(shlex.split(line, comments=True), shown.strip().rstrip("."), status))
    return found


def run_python(text: str) -> int:
    """Run the `pycon` blocks as one doctest. Prints the failures, and returns their number."""
    source = "\n".join(blocks(text, "pycon"))
    session = doctest.DocTestParser().get_doctest(source, {}, "the page", None, 0)
    return doctest.DocTestRunner(verbose=False, optionflags=MATCHING).run(session).failed
