import pandas as pd
import pytest

from foldwise import InputError


def held_out(ratings, run_on, *settings):
    done = run_on(ratings, "model=bias", "ranking=none", *settings)
    return ratings.index.isin(done.predictions["row"] - 1)


def test_user_latest_holds_out_each_users_last_ratings(ratings, run_on):
    held = held_out(ratings, run_on, "split=user_latest", "split.test_size=2")
    times = ratings.groupby("user")["timestamp"]
    expected = (times.rank(ascending=False) <= 2) & (times.rank() > 1)
    assert held.tolist() == expected.tolist()


def test_equal_times_keep_file_order_and_a_lone_rating_stays_behind(run_on):
    rows = [("a", 3, 1, 5), ("a", 1, 2, 5), ("b", 1, 3, 9), ("a", 2, 4, 1)]
    frame = pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"])
    assert held_out(frame, run_on, "split=user_latest").tolist() == [False, True, False, False]


def test_user_share_holds_out_that_share_of_each_user_by_seed(ratings, run_on):
    first, second = (
        held_out(ratings, run_on, "split=user_share", "split.test_size=0.25", f"seed={seed}")
        for seed in (0, 1)
    )
    totals = ratings["user"].value_counts()
    expected = (totals / 4).round().clip(lower=1).clip(upper=totals - 1)
    assert ratings["user"][first].value_counts().to_dict() == expected[expected > 0].to_dict()
    assert (first != second).any()


def test_user_latest_needs_its_column(ratings, run_on):
    with pytest.raises(InputError, match="timestamp"):
        run_on(ratings.drop(columns="timestamp"), "split=user_latest")


@pytest.mark.parametrize("split", [["split=user_latest"], ["split=time", "split.column=timestamp"]])
def test_blend_learns_its_weights_under_an_ordered_split(ratings, run_on, split):
    weights = run_on(ratings, "model=blend", "ranking=none", *split).blend["weight"]
    assert weights.sum() == pytest.approx(1) and weights.nunique() == 3


def test_ratings_with_times_are_tested_on_each_users_latest_by_default(ratings, run_on):
    assert (held_out(ratings, run_on) == held_out(ratings, run_on, "split=user_latest")).all()
    assert held_out(ratings.drop(columns="timestamp"), run_on).all()
    assert held_out(ratings.drop_duplicates("user", ignore_index=True), run_on).all()
