from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from runner.data.formats import decoding, delimited
from runner.data.formats.float_kernel import parse_rows


def parsed(field, is_id=False):
    out = np.empty((1, 1))
    data = np.frombuffer(field.encode() + b"\n", np.uint8)
    return out[0, 0] if parse_rows(data, ord(","), ord("."), np.array([is_id]), out) else None


@pytest.mark.parametrize("form", ["{!r}", "{:.6f}", "{:.17e}", "{:+.3E}"])
def test_usual_numbers_are_all_taken_and_equal_pythons(form):
    random = np.random.default_rng(0)
    reach = 8 if "f" in form else 200
    values = random.normal(size=5000) * 10.0 ** random.integers(-reach, reach, 5000)
    fields = [form.format(value) for value in values.tolist() if not 1e14 < abs(value) < 1e25]
    assert [parsed(field) for field in fields] == [float(field) for field in fields]


@given(st.floats(1e-200, 1e200), st.integers(15, 19))
def test_a_number_near_a_tie_is_right_or_is_declined(value, digits):
    with localcontext(prec=digits):
        field = str((Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2)
    assert parsed(field) in (None, float(field))


@given(st.text("0123456789.+-eE \r", min_size=1, max_size=7))
def test_whatever_is_taken_is_a_number_to_python(field):
    value = parsed(field)
    assert value is None or value == float(field)


def test_an_id_is_taken_only_if_it_would_be_written_the_same():
    fields = ["0", "70", "07", "+7", "7.0", "7e1", "1" * 16]
    assert [parsed(field, is_id=True) for field in fields] == [0, 70, *[None] * 5]


@pytest.mark.parametrize("odd", ["", "1,2,", "1,2,NA", "1,2", ",,", "007,2,1", "NA,2,1", "1,2,$3"])
@pytest.mark.parametrize(("line_end", "marks"), [("\n", ",."), ("\r\n", ";,"), ("\r", ",.")])
def test_a_file_reads_the_same_with_the_kernel(load, monkeypatch, odd, line_end, marks):
    rows = [f"{n % 17},{n},{n / 7}" for n in range(300)]
    content = line_end.join(["u,i,r", *rows[:250], odd, *rows[250:]])
    content = content.translate(str.maketrans(",.", marks))
    plain = load(content, user="u", item="i", target="r")
    monkeypatch.setattr(delimited, "KERNEL_BYTES", 0)
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 1500)
    fast = load(content, user="u", item="i", target="r")
    assert_frame_equal(fast.frame, plain.frame, check_exact=True)
    assert_frame_equal(fast.output.tables["dropped"], plain.output.tables["dropped"])
