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


@pytest.mark.parametrize(
    ("split", "is_refitted"),
    [
        (["split=cutoff"], True),
        (["split=user_latest"], True),
        (["dataset.time=timestamp", "split.folds=1"], True),
        (["split=holdout"], False),
    ],
)
def test_the_saved_model_learns_from_the_latest_rows_too(split, is_refitted, ratings, run_on):
    tested, whole = (run_on(ratings, *QUICK[1:], *own) for own in (split, ["split=none"]))
    ours, theirs = (done.predict(ratings)["predicted"].tolist() for done in (tested, whole))
    assert (ours == theirs) == is_refitted


def test_default_clicks_know_a_user_who_came_after_the_cutoff(ratings, run_on):
    clicks = ratings.assign(timestamp=ratings["user"])
    columns, newest = ("dataset.user=user", "dataset.item=item"), clicks["user"].max()
    default, whole = (
        run_on(clicks, "model=ease", "model.penalty=50", *split, columns=columns)
        for split in ([], ["split=none"])
    )
    assert default.config["split"]["name"] == "cutoff"
    pd.testing.assert_frame_equal(default.recommend(newest), whole.recommend(newest))
