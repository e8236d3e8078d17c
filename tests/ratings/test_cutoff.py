import pandas as pd
import pytest

import foldwise

QUICK = "split=cutoff", "model=bias", "ranking=none"


@pytest.mark.parametrize("as_dates", [False, True])
def test_a_date_divides_seconds_and_dates_alike(as_dates, ratings, run_on):
    dates = pd.to_datetime(ratings["timestamp"], unit="s")
    done = run_on(
        ratings.assign(timestamp=dates) if as_dates else ratings, *QUICK, "split.at=2022-03-01"
    )
    assert (done.predictions["row"] - 1).tolist() == ratings.index[dates >= "2022-03-01"].tolist()


def test_by_default_the_latest_fifth_is_tested_and_equal_times_stay_together(ratings, run_on):
    days = ratings.assign(timestamp=ratings.index // 50)
    rows = run_on(days, *QUICK).predictions["row"] - 1
    assert rows.tolist() == list(range(700, 900))


@pytest.mark.parametrize(("at", "message"), [(5, "no rows on one side"), ("soon", "not a date")])
def test_a_moment_that_divides_nothing_is_refused(at, message, ratings, run_on):
    with pytest.raises(foldwise.InputError, match=message):
        run_on(ratings, *QUICK, f"split.at={at}")
