import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.config.limits import Limits
from foldwise.core.errors import InputError
from foldwise.data.cleaning.issues import inline_yaml
from foldwise.data.expressions.syntax import parse

NAN = math.nan
FRAME = pd.DataFrame(
    {
        "a": [1, 4, NAN],
        "b": [2, 0, -3],
        "Lot Area (m²)": [10, 20, 30],
        "class": ["Free", "paid", None],
        "flag": [True, False, True],
        "day": pd.to_datetime(["2020-01-01", "2020-03-01", None]),
    }
)


@pytest.fixture(scope="module")
def value(load):
    def call(expression, frame=FRAME, **options):
        rules = inline_yaml([{"derive": {"column": "out", "expression": expression}}])
        return load(frame, rules, **options).frame["out"].tolist()

    return call


@pytest.mark.parametrize(
    ("expression", "expected"),
    {
        "a + b * 2": [5, 4, NAN],
        "-a ** 2 // 3 % 4": [3, 2, NAN],
        "`lot area (m²)` / 10": [1, 2, 3],
        "0 < b <= 2": [1, 0, 0],
        "a == '?'": [0, 0, 1],
        "class != ''": [1, 1, 0],
        "where(b > 0, b, '')": [2, NAN, NAN],
        "a != 1": [0, 1, 1],
        "a > 1 | b > 1 & ~(a == 4)": [1, 1, 0],
        "class == 'Free' or missing(class)": [1, 0, 1],
        "'paid' == class": [0, 1, 0],
        "lower(class) in ['free', '`x`']": [1, 0, 0],
        "b not in (0, -3)": [1, 0, 0],
        "contains(class, 'ai') + length(class)": [4, 5, NAN],
        "where(b > 0, log(b), 0)": [math.log(2), 0, 0],
        "b != 0 and 1 / b > 0": [1, 0, 0],
        "where(b > 0, 'up', class)": ["up", "paid", NAN],
        "max(a, 2)": [2, 4, NAN],
        "flag == true": [1, 0, 1],
        "flag and b > 0": [1, 0, 0],
        "day >= '1 Feb 2020'": [0, 1, 0],
        "day - '2020-01-01' + month(day)": [1, 63, NAN],
        "7": [7, 7, 7],
    }.items(),
)
def test_values(value, expression, expected):
    np.testing.assert_equal(value(expression), expected)


def test_ids_compare_with_numbers_and_text(value):
    frame = pd.DataFrame({"u": [7, 12], "i": [1, 2]})
    assert value("u > 8 and u == '12'", frame, user="u", item="i") == [0, 1]


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('pathlib').Path('touched').touch()",
        "open('touched', 'w')",
        "a.real",
        "a[0]",
        "(lambda: 1)()",
        "[x for x in a]",
        "f'{a}'",
        "a if b else 1",
        "(a := 1)",
        "log(x=a)",
        "log(*a)",
        "`log`(a)",
        "a is b",
        "a = 1",
        "a # comment",
        "1j",
        "...",
        "",
        "(" * 500 + "1" + ")" * 500,
        "-" * 1900 + "1",
        "9" * 400,
    ],
)
def test_everything_else_is_refused_before_any_data_is_read(expression):
    with pytest.raises(InputError, match=r"^key: "):
        parse(expression, "key")


@pytest.mark.parametrize(
    ("expression", "message"),
    {
        "a / b": "on row 2 of the DataFrame gives no finite value",
        "log(b)": r"gives no finite value \(2 rows in all\)",
        "clas == 1": "no column 'clas'. Did you mean 'class'",
        "class > 1": "meets text such as 'Free'",
        "class * 99": "needs a number",
        "a and b": "needs a condition",
        "day > '03/04/2020'": "needs a date",
        "a ^ 2": r"Write \*\*",
        "sqr(a)": "Did you mean 'sqrt'",
        "a ** 101": "limits.expression_power",
        "9 ** 9 ** 9 ** 9": "limits.expression_power",
        "a + 1" + " " * 2000: "limits.expression_length",
    }.items(),
    ids=lambda value: value[:20],
)
def test_messages(value, expression, message):
    with pytest.raises(InputError, match=message):
        value(expression)


def test_limits_can_be_raised(value):
    assert value("a ** 101", limits=Limits(expression_power=200))[0] == 1


NUMBERS = st.recursive(
    st.sampled_from(["p", "q", "2", "0.5"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner)
        | st.builds("abs(-{})".format, inner)
        | st.builds("min({}, {})".format, inner, inner)
    ),
    max_leaves=6,
)
CONDITIONS = st.recursive(
    st.builds("{} {} {}".format, NUMBERS, st.sampled_from(["<", "<=", "==", "!=", ">"]), NUMBERS),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or"]), inner)
        | st.builds("not ({})".format, inner)
    ),
    max_leaves=4,
)


@given(NUMBERS | CONDITIONS)
def test_an_expression_means_what_it_does_in_python(value, expression):
    frame = pd.DataFrame({"p": [-1.5, 0, 2, 2], "q": [3, 0.5, 2, -7]})
    assert value(expression, frame) == [eval(expression, row) for row in frame.to_dict("records")]
