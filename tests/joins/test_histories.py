"""Histories and outcomes, held to their definitions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from foldwise.core.errors import InputError
from foldwise.data.joins.timeline import Timeline

ORDERS = {"path": "orders.csv", "key": "customer", "time": "placed", "windows": ["30d", "all"]}
CUTOFFS = ["2024-03-01", "2024-05-01", "2024-07-01", "2024-09-01"]
CHURN = {"history": "orders", "window": "30d", "value": "none", "cutoffs": CUTOFFS}


def by_definition(rows, orders):
    lines = []
    for row in rows.itertuples():
        past = orders[(orders["customer"] == row.customer) & (orders["placed"] < row.cutoff)]
        line = {}
        for label, days in ("30d", 30), ("all", 10_000):
            amounts = past["amount"][past["placed"] >= row.cutoff - pd.Timedelta(days=days)]
            line[f"count_{label}"] = len(amounts)
            line |= {f"amount.{f}_{label}": amounts.agg(f) for f in ("sum", "mean", "min", "max")}
        since = (row.cutoff - past["placed"].max()) / pd.Timedelta(days=1) if len(past) else np.nan
        lines.append(line | {"days_since_last": since})
    return pd.DataFrame(lines, dtype=float).add_prefix("orders.")


def features(data):
    return data.frame.filter(like="orders.").reset_index(drop=True)


def kinds(data):
    return {finding.kind for finding in data.output.findings}


def test_every_way_of_saving_the_log_gives_the_definition(shop, load, small_batches):
    rows, _, orders = shop
    expected = by_definition(rows, orders)
    local = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y %H:%M", "encoding": "cp1252"}
    remarks = orders.assign(remark='café\n"to go"')
    remarks.to_csv("orders.txt", index=False, lineterminator="\r\n", **local)
    orders.to_csv("orders.csv.gz", index=False)
    orders.assign(part=orders.index % 3).to_parquet("orders", partition_cols="part")
    orders.to_parquet("orders.parquet")
    seconds = (orders["placed"] - pd.Timestamp(0)).dt.total_seconds()
    orders.assign(placed=seconds).to_csv("orders.unix.csv", index=False)
    for change in [
        *({"path": f"orders.{ending}"} for ending in ("csv", "txt", "csv.gz", "parquet")),
        {"path": "orders", "columns": "amount"},
        {"path": "orders.unix.csv", "time_format": "unix"},
    ]:
        data = load(ORDERS | change, time="cutoff")
        assert_frame_equal(features(data), expected, rtol=1e-12)
        assert data.files[1]["rows"] == len(orders)


SMALL = st.integers(0, 12)


@given(
    st.lists(st.tuples(st.integers(0, 2), SMALL, SMALL), min_size=1, max_size=25),
    st.lists(st.tuples(st.integers(0, 2), SMALL, st.sampled_from([-2, 0, 5, np.nan])), max_size=40),
)
def test_a_timeline_agrees_with_filtering_the_events(rows, events):
    keys, ends, lengths = np.array(rows).T
    events = np.array([e for e in events if e[0] <= keys.max()], float).reshape(-1, 3)
    timeline = Timeline(keys, [1.0 * ends - lengths, 1.0 * ends], 1)
    for part in np.array_split(events, 2):
        timeline.add(part[:, 0].astype(int), part[:, 1], [part[:, 2]])
    span = timeline.span(0, 1)
    found = [timeline.count(span), timeline.latest(span), *timeline.summaries(span, 0).values()]
    for (key, end, length), own in zip(rows, np.transpose(found), strict=True):
        held = events[(events[:, 0] == key) & (end - length <= events[:, 1]) & (events[:, 1] < end)]
        values = [value for value in held[:, 2] if value == value]
        extremes = [np.mean(values), min(values), max(values)] if values else [np.nan] * 3
        expected = [len(held), max(held[:, 1], default=np.nan), sum(values), *extremes]
        np.testing.assert_array_equal(own, expected)


@pytest.mark.parametrize("seed", range(4))
def test_changing_any_later_event_changes_no_feature(seed, shop, write, load):
    rows, _, orders = shop
    random, before = np.random.default_rng(seed), features(load(ORDERS, time="cutoff"))
    now = rows["cutoff"][seed]
    later = orders[orders["placed"] >= now].sample(frac=2, replace=True, random_state=seed)
    later = later.assign(
        customer=random.integers(1, 40, len(later)),
        placed=now + pd.to_timedelta(random.integers(0, 5, len(later)) * 11, "h"),
        amount=random.normal(0, 1e12, len(later)),
    )
    write(orders=pd.concat([later, orders[orders["placed"] < now]]))
    after, is_earlier = features(load(ORDERS, time="cutoff")), rows["cutoff"] <= now
    assert_frame_equal(after[is_earlier], before[is_earlier], check_exact=True)
    assert not after.equals(before)


def test_any_chunk_of_new_rows_gets_the_values_of_the_whole(shop, load, join_new):
    data = load(ORDERS, time="cutoff", target="y")
    chunks = [join_new(data, shop[0][start : start + 59]) for start in (0, 59, 118)]
    assert_frame_equal(pd.concat(map(features, chunks), ignore_index=True), features(data))


def test_an_event_with_only_a_date_does_not_count_on_its_own_day(write, load):
    orders = "customer,placed\n1,2024-03-04\n1,2024-03-05\n"
    write(rows="customer,at\n1,2024-03-05 09:00\n1,2024-03-06 09:00\n", orders=orders)
    assert load(ORDERS, time="at").frame["orders.count_all"].tolist() == [1, 2]


def test_times_with_zones_are_compared_as_instants(write, load):
    orders = "customer,placed\n1,2024-03-05T09:30:00Z\n1,2024-03-05T11:30:00+04:00\n"
    write(rows="customer,at\n1,2024-03-05T10:00:00+02:00\n", orders=orders)
    data = load(ORDERS, time="at")
    assert features(data).iloc[0].tolist() == [1, 1, pytest.approx(0.5 / 24)]
    write(rows="customer,at\n1,2024-03-05 10:00\n")
    assert "one_time_zone" in kinds(load(ORDERS, time="at")) - kinds(data)


def test_times_may_be_numbers_or_need_a_rule(write, load):
    write(rows="customer,week\n1,5\n,5\n1,\n", orders="customer,placed\n1,1\n1,2\n1,4\n1,5\n")
    found = features(load(ORDERS | {"windows": ["3"]}, time="week"))
    assert list(found) == ["orders.count_3", "orders.time_since_last"]
    np.testing.assert_array_equal(found, [[2, 1], [0, np.nan], [np.nan, np.nan]])
    with pytest.raises(InputError, match="30d does not suit times that are numbers"):
        load(ORDERS, time="week")
    write(rows="customer,day\n1,20240305\n", orders="customer,placed\n1,2024-03-01\n")
    rule = {"parse_date": {"columns": "day", "format": "%Y%m%d"}}
    assert features(load(ORDERS, time="day", rules=[rule])).iloc[0].tolist() == [1, 1, 4]


def test_undated_events_are_a_finding(shop, write, load):
    rows, _, orders = shop
    undated = {"path": "orders.csv", "key": "customer", "windows": "all"}
    data = load(undated, time="cutoff")
    counts = rows["customer"].map(orders["customer"].value_counts()).fillna(0)
    assert data.frame["orders.count_all"].tolist() == counts.tolist()
    assert "undated_events" in kinds(data) - kinds(load(undated))
    assert "undated_events" not in kinds(load(ORDERS, time="cutoff"))
    write(orders=orders.assign(placed=orders["placed"].mask(orders.index < 7)))
    [finding] = (f for f in load(ORDERS, time="cutoff").output.findings if "undated" in f.kind)
    assert finding.message.startswith("7 events in orders.csv have no placed")


def test_a_log_that_does_not_cover_the_windows_is_reported(shop, write, load, join_new):
    rows, _, orders = shop
    data = load(ORDERS, time="cutoff")
    write(orders=orders[orders["placed"].between("2024-04-15", "2024-06-01")])
    assert kinds(load(ORDERS, time="cutoff")) - kinds(data) == {"short_history", "stale_history"}
    [note] = (note for note in join_new(data, rows).notes if note.kind == "stale_history")
    assert rows["cutoff"][note.rows].min() > pd.Timestamp("2024-06-07")


@pytest.mark.parametrize(
    ("column", "row", "value", "words"),
    [
        ("amount", 3, "lots", "'lots' on line 5 of"),
        ("amount", 500, "lots", "'lots' in column 'amount' on line 502 of"),
        ("amount", 3, -999, "code for a gap"),
        ("placed", 3, "soon", "'soon' in column 'placed' on line 5 of"),
        ("placed", 500, "soon", "'soon' in column 'placed' on line 502 of"),
    ],
)
def test_a_bad_cell_is_named(column, row, value, words, shop, write, load, small_batches):
    orders = shop[2].astype(object)
    orders.loc[row, column] = value
    write(orders=orders)
    with pytest.raises(InputError, match=words):
        load(ORDERS, time="cutoff")


@pytest.fixture
def customers(shop, write):
    write(rows=pd.DataFrame({"customer": range(1, 45), "since": "2024-04-01"}))
    return shop[2]


@pytest.mark.parametrize("value", ["none", "any", "count", "sum"])
def test_an_outcome_is_what_followed_each_cutoff(value, customers, load):
    outcome = CHURN | {"value": value, "column": "amount" if value == "sum" else None}
    data = load(ORDERS, time="cutoff", target="y", outcome=outcome)
    expected = []
    for cutoff in map(pd.Timestamp, CUTOFFS[:3]):  # The log ends a week after the fourth.
        for customer, own in customers.groupby("customer"):
            days = (own["placed"] - cutoff) / pd.Timedelta(days=1)
            ahead = own["amount"][(days >= 0) & (days < 30)]
            y = {"none": ahead.empty, "any": not ahead.empty, "count": len(ahead)}
            if days.min() < 0:
                expected.append((customer, cutoff, pytest.approx(1.0 * y.get(value, ahead.sum()))))
    assert list(data.frame[["customer", "cutoff", "y"]].itertuples(False, None)) == expected
    assert (data.output.tables["dropped"]["rule"] == "outcome not yet known").sum() == 44
    assert data.dataset.group == "customer"


def test_rows_exist_from_a_date_and_a_log_ends_where_it_is_said_to(customers, load):
    outcome = CHURN | {"since": "since", "until": "2024-10-01"}
    counts = load(ORDERS, time="cutoff", target="y", outcome=outcome).frame["cutoff"].value_counts()
    assert counts.to_dict() == dict.fromkeys(map(pd.Timestamp, CUTOFFS[1:]), 44)


def test_a_mistyped_year_does_not_make_later_outcomes_known(customers, write, load, join_new):
    customers.loc[0, "placed"] = pd.Timestamp("2042-01-01")
    write(orders=customers)
    data = load(ORDERS, time="cutoff", target="y", outcome=CHURN)
    assert data.frame["cutoff"].max() == pd.Timestamp(CUTOFFS[2]) and "stray_events" in kinds(data)
    last_day = customers["placed"][1:].max().normalize()
    assert (join_new(data, Path("rows.csv")).frame["cutoff"] == last_day + pd.Timedelta("1D")).all()
