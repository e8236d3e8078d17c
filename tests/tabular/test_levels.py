"""Reference levels in tables, and what a new level gets."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

from foldwise.tabular.design.encoded import UNSEEN, CategoricalColumn, EncodedRows
from foldwise.tabular.models.base import FittedLinear, FittedModel
from foldwise.tabular.prediction import unseen
from tests.tabular.samples import every_level, run, table, terms_of
from tests.tabular.test_invariance import towns


@pytest.mark.parametrize("model", ["ols", "ridge", "lasso", "sgd", "gradient_descent"])
def test_the_table_is_against_the_first_level_and_gives_the_predictions(model):
    frame = table()
    done = run(frame, f"model={model}", "split=none")
    assert list(done.coefficients["term"]) == ["intercept", "a", "b", "kind=q", "kind=r", "kind=s"]
    intercept, *slopes = done.coefficients["estimate"]
    assert_allclose(done.predict(frame)["predicted"], intercept + terms_of(frame) @ slopes)


def test_a_published_recipe_can_take_a_new_level_as_the_reference():
    done = run(table(), "features.unseen=reference", "split=none")
    found = done.predict(pd.DataFrame({"a": 5, "b": 150, "kind": ["p", "new"]}))
    assert found["predicted"].nunique() == 1 and "taken as p" in found["note"].iloc[1]


def test_leave_one_out_equals_refitting_with_rare_levels_and_dependent_terms():
    frame = towns(0, 40)
    closed, refitted = (
        run(frame, *split).predictions.sort_values("row")["predicted"]
        for split in (["split=loo"], ["split.folds=40"])
    )
    assert_allclose(closed, refitted, rtol=1e-9)


def test_p_values_keep_or_drop_a_text_column_whole():
    frame = table().assign(idle=np.random.default_rng(1).choice(list("uvw"), 120))
    done = run(frame, "selection=pvalue", "split=none", "model.errors=classic")
    tests = done.term_tests.set_index("term")
    whole, without = (smf.ols(f"y ~ a + b + kind{more}", frame).fit() for more in (" + idle", ""))
    assert_allclose(tests["p_value"]["idle"], whole.compare_f_test(without)[1])
    assert tests["chosen"].to_dict() == {"a": True, "b": True, "kind": True, "idle": False}


def test_a_scaled_target_gives_scikit_learns_elastic_net_on_it():
    frame = table()
    Z, spread = every_level(frame), frame["y"].std(ddof=0)
    Z = (Z - Z.mean()) / Z.std(ddof=0)
    peer = ElasticNet(0.1, tol=1e-13, max_iter=100_000).fit(Z, frame["y"] / spread)
    settings = "model=elastic_net", "model.alpha=0.1", "model.scale_target=true", "split=none"
    assert_allclose(run(frame, *settings).predict(frame)["predicted"], spread * peer.predict(Z))


class Squared(FittedModel):
    def predict(self, X):
        return (X @ np.arange(X.shape[1])) ** 2


def rows_of(**columns):
    """Each column is its levels' shares and its rows' codes."""
    blocks, categorical, start = [], [], 0
    for name, (shares, codes) in columns.items():
        shares, codes, count = np.array(shares), np.array(codes), len(shares)
        blocks.append(np.where(codes[:, None] == UNSEEN, shares, np.eye(count)[codes]))
        levels, positions = list(map(str, range(count))), start + np.arange(count)
        categorical.append(CategoricalColumn(name, levels, shares, positions, codes))
        start += count
    return EncodedRows(np.hstack(blocks), tuple(categorical))


def test_a_row_that_is_new_in_two_columns_averages_over_their_combinations():
    rows = rows_of(one=([0.25, 0.75], [UNSEEN, UNSEEN, 0]), two=([0.5, 0.5], [UNSEEN, 1, 0]))
    expected = [0.125 * (4 + 9) + 0.375 * (9 + 16), 0.25 * 9 + 0.75 * 16, 4]
    assert_allclose(unseen.estimates(Squared(), rows), expected)


def test_a_sample_stands_in_for_very_many_levels():
    shares = np.random.default_rng(0).dirichlet(np.ones(900))
    [found] = unseen.estimates(Squared(), rows_of(one=(shares, [UNSEEN])))
    assert_allclose(found, shares @ np.arange(900) ** 2, rtol=1e-3)


def test_the_variance_of_a_new_level_is_that_of_one_more_draw():
    effects = np.array([1.0, 4, 5, 10])
    rows = rows_of(one=([0.25] * 4, [UNSEEN, 1]))
    found = unseen.level_variance(FittedLinear(np.append(7, effects)), rows)
    assert_allclose(found, [effects.var(ddof=1) * (1 + 1 / 4), 0])


@pytest.mark.slow
def test_renaming_the_levels_of_ames_changes_no_prediction(shared):
    frame = pd.read_csv(shared / "ames" / "AmesHousing.txt", sep="\t").drop(
        columns=["Order", "PID"]
    )
    frame = frame.rename(columns={"SalePrice": "y"})
    backwards = frame.copy()
    for name in frame.select_dtypes(exclude="number"):
        levels = sorted(frame[name].dropna().unique(), reverse=True)
        backwards[name] = frame[name].map({v: f"level {i:02}" for i, v in enumerate(levels)})
    found = [run(each, "split.folds=2").predictions["predicted"] for each in (frame, backwards)]
    assert_allclose(*found, rtol=1e-9)
