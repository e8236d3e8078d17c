import time

from runner.core.memo import Memo
from runner.core.parallel import in_threads


def test_threads_that_want_one_value_make_it_once():
    memo, made = Memo(), []

    def make():
        time.sleep(0.02)
        made.append(object())
        return made[-1]

    assert set(in_threads(lambda _: memo.get("key", make), range(4), 4)) == {made[0]}
    assert len(made) == 1
