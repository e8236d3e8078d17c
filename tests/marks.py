import pytest


def with_slow(names, slow):
    """`names` as parameters, of which those in `slow` run only under `pytest -m slow`."""
    assert set(slow) <= set(names)
    return [pytest.param(name, marks=[pytest.mark.slow] * (name in slow)) for name in names]
