import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.core.errors import InputError

CUTS = ["Fair", "Good", "Very Good", "Ideal"]
RANDOM = np.random.default_rng(0)
RANKS = RANDOM.choice([1, 2, 4], 60)
TABLE = pd.DataFrame({"cut": np.array(CUTS)[RANKS - 1], "x": RANDOM.normal(size=60)})
TABLE["y"] = 3 * RANKS + TABLE["x"] + RANDOM.normal(size=60)
ORDERED = TABLE.astype({"cut": pd.CategoricalDtype(CUTS, ordered=True)})
STATED = {"features.ordered": [{"column": "cut", "levels": CUTS}]}


def run(data, settings=()):
    return foldwise.run(
        None, {"dataset.target": "y", "output.report": False, **dict(settings)}, data=data
    )


@pytest.mark.parametrize(
    "settings", [{}, {"split": "loo"}, {"features.degree": 2, "features.scale": "standard"}]
)
def test_a_grade_is_its_rank_however_the_order_is_given(settings):
    expected = run(TABLE.assign(cut=RANKS), settings).predictions["predicted"]
    ORDERED.to_parquet("t.parquet")
    for result in (
        run(TABLE, STATED | settings),
        run(ORDERED, settings),
        run(None, {"dataset.path": "t.parquet"} | settings),
    ):
        np.testing.assert_allclose(result.predictions["predicted"], expected)


def test_new_rows_need_no_order_and_may_have_a_grade_that_training_lacked():
    new = run(ORDERED).predict({"cut": ["very good", "Superb", None], "x": [0, 0, 0]})
    median = int(np.median(RANKS))
    expected = run(TABLE.assign(cut=RANKS)).predict({"cut": [3, median, median], "x": [0, 0, 0]})
    np.testing.assert_allclose(new["predicted"], expected["predicted"])
    assert new["note"][0] == "" and "cut=Superb is not one of its ordered levels" in new["note"][1]


def test_a_gap_takes_the_median_grade_of_the_training_rows():
    ranks = [1, 1, 1, 2, 4, None, 4, 4, 4, 4, 4, None]
    table = TABLE[:12].assign(cut=[rank and CUTS[rank - 1] for rank in ranks])
    split = {"split": "holdout", "split.shuffle": False, "split.train_size": 6}
    expected = run(table.assign(cut=[rank or 1 for rank in ranks]), split).predictions
    np.testing.assert_allclose(
        run(table, STATED | split).predictions["predicted"], expected["predicted"]
    )


def test_numbers_can_be_ordered_and_an_ordered_categorical_can_be_levels():
    coded = run(
        TABLE.assign(cut=10 - RANKS**2),
        {"features.ordered": [{"column": "cut", "levels": [9, 6, 1, -6]}]},
    )
    np.testing.assert_allclose(
        coded.coefficients["estimate"], run(ORDERED).coefficients["estimate"]
    )
    assert "cut=Good" in set(run(ORDERED, {"features.categorical": ["cut"]}).coefficients["term"])


@pytest.mark.parametrize(
    ("column", "levels", "message"),
    [
        ("cut", ["Fair", "Good", "Idael"], "'cut' also has 'Ideal'.*Is 'Idael' misspelt"),
        ("cut", ["Fair", "Fair"], "each listed once"),
        ("cutt", CUTS, "features.ordered: there is no column 'cutt'"),
    ],
)
def test_messages(column, levels, message):
    with pytest.raises(InputError, match=message):
        run(TABLE, {"features.ordered": [{"column": column, "levels": levels}]})
