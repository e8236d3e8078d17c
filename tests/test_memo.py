import time

import numpy as np

from foldwise.core.memo import Memo
from foldwise.core.parallel import in_threads


def test_threads_that_want_one_value_make_it_once():
    memo, made = Memo(), []

    def make():
        time.sleep(0.02)
        made.append(object())
        return made[-1]

    assert set(in_threads(lambda _: memo.get("key", make), range(4), 4)) == {made[0]}
    assert len(made) == 1


def test_arrays_can_be_left_out_while_other_values_are_kept():
    memo = Memo()
    memo.keeps_arrays = False
    assert memo.get("array", lambda: np.ones(1)) is not memo.get("array", lambda: np.ones(1))
    assert memo.get("other", object) is memo.get("other", object)
