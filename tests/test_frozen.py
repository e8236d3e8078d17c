"""`@frozen` behaves as `@dataclass(frozen=True)` does."""

import pickle
from dataclasses import FrozenInstanceError, dataclass, field, replace

import pytest

from runner.core.frozen import frozen


def define(decorator):
    @decorator
    class Point:
        x: int
        unit: str = field(default="m", kw_only=True)
        y: int = 2

    @decorator
    class Marked(Point):
        marks: tuple = field(default_factory=tuple)
        note: str = field(default="", compare=False, repr=False)
        seen: list = field(default_factory=list, init=False, compare=False)

        def __post_init__(self):
            self.seen.append(self.x)

    return Point, Marked


@frozen
class Pair:
    first: int
    second: int


@pytest.mark.parametrize(
    "use",
    [
        lambda point, marked: list(vars(marked(note="a", x=1)).items()),
        lambda point, marked: repr(marked(1, 3, (4,), "a")),
        lambda point, marked: hash(marked(1, note="a")),
        lambda point, marked: [marked(1), marked(2), point(1), (1, 2)].count(marked(1, note="a")),
        lambda point, marked: point(1) == marked(1),
        lambda point, marked: marked(1).seen is marked(1).seen,
        lambda point, marked: vars(replace(marked(1, 3), x=5)),
    ],
)
def test_it_gives_what_a_dataclass_gives(use):
    assert use(*define(frozen)) == use(*define(dataclass(frozen=True)))


@pytest.mark.parametrize("decorator", [frozen, dataclass(frozen=True)])
@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda marked: marked(), TypeError),
        (lambda marked: marked(1, x=1), TypeError),
        (lambda marked: marked(1, z=1), TypeError),
        (lambda marked: marked(1, seen=[]), TypeError),
        (lambda marked: marked(1, 2, (), "", []), TypeError),
        (lambda marked: setattr(marked(1), "x", 2), FrozenInstanceError),
        (lambda marked: delattr(marked(1), "x"), FrozenInstanceError),
    ],
)
def test_it_refuses_what_a_dataclass_refuses(decorator, misuse, error):
    marked = define(decorator)[1]
    with pytest.raises(error):
        misuse(marked)


def test_it_travels_to_a_worker():
    assert pickle.loads(pickle.dumps(Pair(1, 2))) == Pair(1, 2)
