"""A known column, written in each style, is read back: in training, and one new row at a time."""

import datetime as dt
import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldwise.config.limits import Limits
from foldwise.core.errors import InputError
from foldwise.core.messages import rows_per_kind
from foldwise.data.cleaning.base import Cleaning
from foldwise.data.formats import frames
from foldwise.data.loading.new_rows import load_new
from foldwise.store.migrations.format1 import FromFormat1


def csv_of(texts, name="x"):
    return f"{name},y\n" + "".join(
        f'"{text}",{n % 5 + n % 3 / 2}\n' for n, text in enumerate(texts)
    )


@pytest.fixture(scope="session")
def read_back(load, load_for):
    def check(texts, expected, name="x", rules=""):
        content = csv_of(texts, name)
        assert load(content, rules, target="y", footer=0).frame[name].tolist() == expected
        new = load_for(content, rules, target="y", footer=0)(csv_of(texts[-1:], name))
        assert new.frame[name].tolist() == expected[-1:]

    return check


def lakhs(value):
    head, tail = str(value)[:-3], str(value)[-3:]
    pairs = [head[max(end - 2, 0) : end] for end in range(len(head), 0, -2)]
    return ",".join([*pairs[::-1], tail])


def clock(seconds):
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


NUMBER_STYLES = {
    "thousands": lambda n: (f"{n:,}", n),
    "points": lambda n: (f"{n:,}".replace(",", "."), n),
    "lakhs": lambda n: (lakhs(n), n),
    "brackets": lambda n: (f"({n})", n),
    "accounts": lambda n: (f"({n})", -n) if n % 2 else (n, n),
    "crores": lambda n: (
        f"{Decimal(n).scaleb(-7):f} Cr" if n % 2 else f"{Decimal(n).scaleb(-5):f} Lakh",
        n,
    ),
    "clock": lambda n: (clock(n), n),
    "half days": lambda n: (f"{dt.datetime.min + dt.timedelta(seconds=n):%I:%M:%S %p}", n % 86_400),
    "words": lambda n: (f"{n // 60}h {n % 60}m", 60 * n),
    "timedelta": lambda n: (dt.timedelta(seconds=n), n),
    "pandas": lambda n: (pd.Timedelta(seconds=n), n),
    "iso": lambda n: (pd.Timedelta(seconds=n).isoformat(), n),
}


@pytest.mark.parametrize("style", NUMBER_STYLES)
@settings(max_examples=10)
@given(
    st.lists(st.integers(0, 3_000_000).filter(lambda n: str(n)[:2] != "99"), min_size=1, max_size=6)
)
def test_numbers(read_back, style, values):
    texts, expected = zip(*map(NUMBER_STYLES[style], [1_234_567, 2_000_002, *values]), strict=True)
    read_back(texts, list(expected))


@settings(max_examples=15)
@given(
    st.lists(st.integers(1, 900), min_size=1, max_size=4),
    st.sampled_from(
        [
            ("GB", "TB", 1000),
            ("MiB", "GiB", 1024),
            ("g", "Kg", 1000),
            ("cm", "m", 100),
            ("oz", "lbs", 16),
        ]
    ),
)
def test_units_are_converted_to_the_commonest(read_back, values, units):
    small, large, ratio = units
    texts = [*(f"{n} {small}" for n in range(100, 600, 100)), *(f"{n}{large}" for n in values)]
    read_back(texts, [*range(100, 600, 100), *(n * ratio for n in values)])


PERIOD_STYLES = [
    "{m:02}.{y}",
    "{m}.{y}",
    "{y}.{m}",
    "{y}.{m:02}",
    "{m:02}/{y}",
    "{y}M{m:02}",
    "{d:%b-%y}",
]


@pytest.mark.parametrize("style", PERIOD_STYLES)
@settings(max_examples=5)
@given(st.integers(1985, 2020), st.integers(13, 30))
def test_months(read_back, style, year, count):
    months = pd.date_range(f"{year}-01", periods=count, freq="MS")
    read_back([style.format(m=d.month, y=d.year, d=d) for d in months], list(months))


@pytest.mark.parametrize("style", ["Q{q} {y}", "{y}Q{q}", "{y}-Q{q}"])
def test_quarters(read_back, style):
    starts = pd.date_range("2019-01", periods=6, freq="QS")
    read_back([style.format(q=d.quarter, y=d.year) for d in starts], list(starts))


def test_months_that_a_spreadsheet_took_for_numbers(load):
    months = pd.date_range("2019-01", periods=24, freq="MS")
    for form in ("%m.%Y", "%Y.%m"):
        assert load(pd.DataFrame({"x": months.strftime(form).astype(float)})).frame[
            "x"
        ].tolist() == list(months)
    merged = pd.DataFrame({"x": [float(f"{d.year}.{d.month}") for d in months], "y": range(24)})
    with pytest.raises(InputError, match="January and October"):
        load(merged, target="y")


@pytest.mark.parametrize("texts", [["1.1923", "1.2011", "1.1987"], ["2020.1", "2020.2", "2020.5"]])
def test_measurements_are_no_periods(read_back, texts):
    read_back(texts, list(map(float, texts)))


@settings(max_examples=15)
@given(
    st.lists(st.dates(dt.date(1935, 1, 1), dt.date(2020, 1, 1)), min_size=1),
    st.sampled_from(["%d/%m/%y", "%d-%b-%y"]),
)
def test_births_are_not_in_the_future(read_back, days, form):
    days = [dt.date(1970, 1, 31), dt.date(2005, 1, 31), *days]
    texts, expected = [day.strftime(form) for day in days], list(map(pd.Timestamp, days))
    read_back(texts, expected, "born", f"- parse_date: {{columns: born, format: '{form}'}}")
    read_back(texts, expected, "born", "- parse_date: {columns: born, day_first: true}")


def test_years_that_run_across_1969_need_no_hint(read_back):
    read_back(
        [f"31.01.{y}" for y in range(80, 54, -1)],
        [pd.Timestamp(1900 + y, 1, 31) for y in range(80, 54, -1)],
    )


@pytest.mark.parametrize("rules", ["", "- parse_date: {columns: x, format: '%Y-%m-%dT%H:%M:%S%z'}"])
@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 10**9), st.integers(-23, 27)), min_size=2, max_size=5))
def test_features_see_the_local_clock_and_order_follows_the_instant(
    load, read_back, rules, moments
):
    times = [
        dt.datetime.fromtimestamp(s, dt.timezone(dt.timedelta(minutes=30 * z))) for s, z in moments
    ]
    texts = [time.isoformat() for time in times]
    read_back(texts, [time.replace(tzinfo=None) for time in times], rules=rules)
    instants = load(csv_of(texts), rules).instants["x"]
    assert instants.tolist() == [pd.Timestamp(seconds, unit="s") for seconds, _ in moments]


def test_times_in_two_zones_are_subtracted_as_instants(load):
    content = "left,landed\n2020-01-01T10:00+01:00,2020-01-01T10:00-05:00\n"
    rules = "[{rename: {columns: left, to: off}}, {derive: {column: d, expression: landed - off}}]"
    assert load(content, rules).frame["d"][1] == 0.25


def test_a_frame_with_a_time_zone_keeps_its_clock(load):
    times = pd.date_range("2022-03-26", periods=3, tz="Europe/Berlin")
    assert load(pd.DataFrame({"x": times})).frame["x"].tolist() == list(times.tz_localize(None))


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/St_Johns", "Asia/Kathmandu"])
def test_a_time_zone_is_written_as_each_rows_offset(zone):
    times = pd.Series(pd.date_range("2022-01-01 00:00:01.5", periods=9, freq="999h", tz=zone))
    expected = [time.strftime("%Y-%m-%d %H:%M:%S.%f%z") for time in times[:8]]
    assert frames._column(times.mask(times.index == 8)).to_pylist() == [*expected, None]
    assert frames._column(times.mask(times.notna())).null_count == 9


def test_a_format_1_state_reads_new_rows_as_it_did(load):

    state = load(
        "at,born,n,tick,y\n2020-01-01,2020-01-01,1,1,1\n2020-01-02,2020-01-02,2,,2\n", target="y"
    ).state
    for key in ("styles", "ticks", "ranges", "not_missing"):
        del state[key]
    state = FromFormat1().cleaning(state)
    Path("new.csv").write_text(
        "at,born,n,tick\n2020-01-01T00:30+01:00,31/01/55,(2019),\n2020-01-01,31/01/55,-9999,\n"
    )
    frame = load_new(
        Path("new.csv"), Cleaning(), state, ["at", "born", "n", "tick"], Limits()
    ).frame
    assert frame.iloc[0, :2].tolist() == [
        pd.Timestamp("2019-12-31 23:30"),
        pd.Timestamp("2055-01-31"),
    ]
    assert frame["n"].tolist() == [-2019, -9999] and frame["tick"].isna().all()


STOPS = [
    (["45,000", "1,20,000", "2,5", "3,75"], "two styles", None, None),
    (
        ["1", "2", "2,3", "3", "1,3"],
        "lists of choices",
        "- parse_number: {columns: x, decimal: ','}",
        1.3,
    ),
    (
        [f"{n} {unit}" for n in (1, 2, 3) for unit in ("marla", "kanal")],
        r"marla: \?, kanal: \?",
        "- parse_number: {columns: x, units: {marla: 1, kanal: 20}}",
        60,
    ),
    ([f"{sign}{n}" for n in (1, 2, 3) for sign in "$€"], "worth is not known", None, None),
    ([f"{n} {unit}" for n in (1, 2, 3) for unit in ("kg", "km")], "worth is not known", None, None),
    (["1:02:15", "12:30", "4:13"], "clock", "- parse_number: {columns: x, clock: 'm:ss'}", 253),
    (
        ["1:02:15", "0:59:10", "DNF", "0:58:00"],
        "also 'DNF'",
        "- parse_number: {columns: x, missing: DNF}",
        3480,
    ),
    (
        [*range(2000, 2020)] * 9 + [f"word {chr(n)}" for n in range(97, 123)],
        "unreadable: gap",
        None,
        None,
    ),
]


@pytest.mark.parametrize(("texts", "message", "rule", "last"), STOPS)
def test_what_would_be_a_guess_stops_the_run(load, texts, message, rule, last):
    with pytest.raises(InputError, match=message):
        load(csv_of(texts), target="y")
    assert rule is None or load(csv_of(texts), rule, target="y").frame["x"].iloc[-1] == last


def test_the_century_does_not_depend_on_the_clock(load, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 2.6e9)  # In 2052.
    born = load("born,y\n31 Jan 45,1\n31 Jan 98,2\n", target="y").frame["born"]
    assert born.dt.year.tolist() == [1945, 1998]


def test_an_unclear_century_names_its_key(load):
    content = csv_of([f"31 Jan {year}" for year in range(50, 66)])
    with pytest.raises(InputError, match=r"dataset\.last_year"):
        load(content, target="y")
    assert load(content, target="y", last_year=2000).frame["x"][1].year == 1950


def test_a_zero_with_a_group_does_not_turn_thousands_into_decimals(read_back):
    texts = ["0,000 km", "1,20,000 km", "45,000 km"]
    read_back(texts, [0, 120_000, 45_000], rules="- parse_number: {columns: x, units: {km: 1}}")


def test_times_of_two_parts_count_the_smaller_unit(read_back):
    read_back(["3:45", "12:05"], [225, 725])


def test_suffixes_that_only_look_like_units(load, read_back):
    read_back(["10am", "2pm", "12am"], [36_000, 50_400, 0])
    assert load(csv_of(["3rd", "4th", "5th"]), target="y").frame["x"][1] == "3rd"


def test_a_new_unit_is_converted_too(load_for):
    read = load_for(csv_of(["1 GB", "2 GB", "1 TB"]), target="y")
    assert read(csv_of(["500MB"])).frame["x"][1] == 0.5


MEASURED = np.random.default_rng(0).normal(15, 3, 40).round(1).tolist()


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (MEASURED, [-999, -999]),
        (MEASURED, [-9999]),
        (MEASURED, [99.9, 99.9]),
        (MEASURED, [-200, -200, 999, 999]),
        ([value * 100 for value in MEASURED], [-200, -200]),
        ([1, 2, 3, 4, 5] * 3, [98, 99, 99]),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_code_for_a_gap_stops_the_run_until_it_is_settled(load, values, codes, dtype):
    frame = pd.DataFrame({"x": np.array([*values, *codes], dtype)}).assign(y=lambda f: f.index % 3)
    distinct = list(map(str, sorted(set(codes))))
    with pytest.raises(InputError, match=rf"dataset\.missing\+=\[{','.join(distinct)}\]"):
        load(frame, target="y")
    assert load(frame, target="y", missing=distinct).frame["x"].count() == len(values)
    assert load(frame, target="y", not_missing=distinct).frame["x"].count() == len(frame)


@pytest.mark.parametrize(
    "values",
    [
        [-1, -1, 0, 1],
        [0, 0, *MEASURED],
        [*range(60, 100), 99],
        [199, 499, 999, 999],
        [-100, -100, -60, 5, 40],
    ],
)
def test_real_extremes_are_left_alone(load, values):
    assert load(csv_of(values), target="y").output.findings == []


def test_a_code_in_new_rows_is_a_gap_with_a_note(load_for):
    frame = pd.DataFrame({"x": MEASURED, "day": pd.Timestamp("2020-01-01"), "y": range(40)})
    new = load_for(frame, target="y")("x,day\n-999,2020-01-01\n99,9999-12-31\n15,2020-01-01\n")
    assert new.frame.isna().to_numpy().tolist() == [[True, False], [False, True], [False, False]]
    assert rows_per_kind(new.notes) == {"unreadable_value": 2}


@pytest.mark.parametrize("far", ["9999-12-31", "0001-01-01"])
def test_a_far_date_is_settled_either_way(cli, far):
    Path("d.csv").write_text(csv_of([far, *(f"2020-01-{day}" for day in range(10, 30))]))
    run = ("run", "dataset.path=d.csv", "dataset.target=y", "features.date_parts=[elapsed]")
    error = cli(*run).err
    assert "line 2 of d.csv, which looks like a code for a gap" in error
    assert f"dataset.missing+=[{far}]" in error
    for key in ("missing", "not_missing"):
        assert cli(*run, f"dataset.{key}=[{far}]").status == 0


def test_a_tick_box_is_one_or_zero_once_the_rules_have_run(load, load_for):
    content = "x,y\n1,1\n,2\n1,4\n"
    assert load(content, target="y").frame["x"].tolist() == [1, 0, 1]
    assert load_for(content, target="y")("x,z\n,a\n").frame["x"][1] == 0
    assert (
        load(content, "- derive: {column: z, expression: missing(x)}", target="y").frame["z"][2]
        == 1
    )
