import itertools

import pytest

import foldwise
from foldwise.data.generated.ratings import generate

COLUMNS = ("dataset.user=user", "dataset.item=item", "dataset.target=rating")


@pytest.fixture(scope="session")
def ratings():
    return generate(users=60, items=40, ratings=900)


@pytest.fixture(scope="session")
def run_on(tmp_path_factory):
    """Run on a frame that has `user`, `item` and `rating`."""
    parent, numbers = tmp_path_factory.mktemp("ratings"), itertools.count()

    def run(frame, *settings, sweep=False, columns=COLUMNS):
        output = f"output.dir={parent / str(next(numbers))}", "output.report=false"
        return foldwise.run(None, [*columns, *output, *settings], data=frame, sweep=sweep)

    return run
