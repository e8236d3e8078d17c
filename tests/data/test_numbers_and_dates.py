import math
from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.data.values.dates import date_parses, parse_date
from foldwise.data.values.numbers import NumberTexts, WrittenNumber

UNITS = {"k": 1000, "M": 1e6, "m²": 1}


def number(text, mark="."):
    return NumberTexts(pa.array([text])).parses([mark], UNITS).options[mark][0]


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "$4.99": 4.99,
        "-$1,000.50": -1000.5,
        "$-3": -3,
        "($1,200)": -1200,
        "12 €": 12,
        "USD 5": 5,
        "10,000+": 10_000,
        "7%": 0.07,
        "1.1k": 1100,
        "19 M": 19e6,
        "85 m²": 85,
        "9.5-": -9.5,
        "\N{MINUS SIGN}2": -2,
        "\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH DIGIT TWO}": 12,
        "1\N{NARROW NO-BREAK SPACE}234.5": 1234.5,
        "1'234": 1234,
        "12,34,567": 1_234_567,
        "1e3": 1000,
        "+.5": 0.5,
    }.items(),
)
def test_numbers_as_people_write_them(text, value):
    assert number(text) == value


@pytest.mark.parametrize(
    "text",
    ["1,5", "0,123", "1,23,4", "1.2.3", "10-20", "--1", "(-1)", "5 kg", "0x1A", "1_0", "$", "1 2"],
)
def test_what_is_not_a_number(text):
    assert math.isnan(number(text))


@given(
    st.decimals(-(10**12), 10**12, places=4),
    st.sampled_from([",.", ".,", " ,", "'.", " ."]),
    st.sampled_from(["{}", "{} €", "{}k", "{}+"]),
)
def test_a_formatted_number_is_read_back_exactly(value, marks, form):
    text = form.format(f"{value:,}".translate(str.maketrans(",.", marks)))
    assert number(text, marks[1]) == float(value * Decimal(1000 if "k" in form else 1))


@given(st.text("0123456789.,+-eE", min_size=1, max_size=8), st.sampled_from(".,"))
def test_the_fast_and_the_general_parser_agree(text, mark):
    written = WrittenNumber.of(text)
    if written and not written.unit:
        np.testing.assert_equal(number(text, mark), written.value(mark))


@given(st.floats(allow_nan=False))
def test_floats_are_rounded_correctly(value):
    assert number(repr(value)) == value


@given(
    st.datetimes(datetime(1969, 1, 1), datetime(2068, 12, 31)),
    st.sampled_from(
        [
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%y",
            "%d-%b-%y",
            "%a, %d %B %Y",
            "%B %d, %Y",
        ]
    ),
    st.sampled_from(["", " %H:%M", " %I:%M:%S %p", "T%H:%M:%S.%f"]),
)
def test_dates_agree_with_strptime(moment, date_form, time_form):
    text = moment.strftime(form := date_form + time_form)
    order = "month" if form.startswith("%m") else "day"
    [read, gap] = date_parses(pa.array([text, None]), [order]).options[order].tolist()
    assert (read, gap) == (parse_date(text, order), None) == (datetime.strptime(text, form), None)


@pytest.mark.parametrize("text", ["1.2.10", "31/02/2020", "10-20", "3 cats 2020", "1/1/2020 25:00"])
def test_what_is_not_a_date(text):
    assert parse_date(text, "day") is None
