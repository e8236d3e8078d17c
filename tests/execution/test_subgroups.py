"""output.by, and the search for a subgroup that is served worse."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import foldwise
from foldwise.core.errors import InputError
from foldwise.execution.subgroups.levels import levels_of
from foldwise.execution.subgroups.scan import scan
from foldwise.metrics.sampling import Sampling


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": random.normal(size=600),
            "sex": random.choice(["f", "m"], 600),
            "region": random.choice(["north", "south", "west"], 600),
            "age": random.integers(18, 80, 600),
            "w": random.uniform(0.5, 2, 600),
        }
    )
    return frame.assign(y=3 * frame["x"] + random.normal(size=600)).set_axis(range(1, 601))


def run(frame, tmp_path, *settings):
    common = ["dataset.target=y", "features.include=[x]", "jobs=1", "output.report=false"]
    overrides = [*common, f"output.dir={tmp_path / 'run'}", *settings]
    return foldwise.run(None, overrides, data=frame.reset_index(drop=True))


def test_each_level_of_a_column_that_is_no_feature_has_its_weighted_scores(people, tmp_path):
    done = run(people, tmp_path, "output.by=[SEX,age]", "dataset.weight=w")
    table = done.table("subgroups")
    assert list(table)[:7] == ["column", "level", "rows", "metric", "value", "lower", "upper"]
    assert table.drop_duplicates(["column", "level"]).groupby("column")["rows"].sum().eq(600).all()
    rows = done.predictions.join(people[["sex", "age"]], on="row")
    [youngest] = set(table["level"][table["level"].str.startswith("under")])
    for level, own in ("f", rows["sex"] == "f"), (youngest, rows["age"] < float(youngest[6:])):
        actual, predicted, weight = rows[own][["actual", "predicted", "weight"]].T.to_numpy()
        found = table[table["level"] == level].set_index("metric")
        assert found["rows"].eq(own.sum()).all()
        assert found["value"][["rmse", "r2", "mean_residual"]].tolist() == pytest.approx(
            [
                metrics.root_mean_squared_error(actual, predicted, sample_weight=weight),
                metrics.r2_score(actual, predicted, sample_weight=weight),
                np.average(actual - predicted, weights=weight),
            ]
        )
    assert (table["lower"] < table["value"]).all()
    assert (table["value"] < table["upper"]).all()


def test_classes_get_error_rates_and_calibration_where_they_are_defined(people, tmp_path):
    frame = people.assign(y=np.where((people["y"] > 0) & (people["region"] != "west"), "yes", "no"))
    done = run(frame, tmp_path, "output.by=[region]")
    values = done.table("subgroups").set_index(["level", "metric"])["value"]
    north = done.predictions[people["region"].to_numpy() == "north"]
    (_, false_positive), (false_negative, _) = metrics.confusion_matrix(
        north["actual"], north["predicted"], normalize="true"
    )
    names = ["false_positive_rate", "false_negative_rate", "calibration_gap", "auc"]
    is_yes = north["actual"] == "yes"
    assert values["north"][names].tolist() == pytest.approx(
        [
            false_positive,
            false_negative,
            is_yes.mean() - north["p_yes"].mean(),
            metrics.roc_auc_score(is_yes, north["p_yes"]),
        ]
    )
    assert not {"recall", "false_negative_rate", "calibration_slope"} & set(values["west"].index)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["output.by=[regoin]"], "output.by: there is no column 'regoin'. Did you mean 'region'"),
        (["output.by=[sex]", "split=none"], "output.by scores the test rows"),
    ],
)
def test_a_wrong_request_is_refused_before_fitting(people, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        run(people, tmp_path, *settings)
    assert not (tmp_path / "run").exists()


@given(st.lists(st.none() | st.floats(-1e12, 1e12) | st.integers(0, 3), min_size=1, max_size=80))
def test_every_number_lies_in_the_band_that_its_label_names(values):
    column = pd.Series(values, dtype=float)
    codes, labels = levels_of(column)
    assert sorted(set(codes)) == list(range(len(labels)))
    for value, label in zip(column, np.array(labels)[codes], strict=True):
        match label.split():
            case ["(missing)"]:
                assert np.isnan(value)
            case ["under", high]:
                assert value < float(high)
            case [low, "to", "under", high]:
                assert float(low) <= value < float(high)
            case [low, "or", "more"]:
                assert float(low) <= value
            case _:
                assert float(label) == value


def test_dates_are_banded_and_rare_levels_share_a_subgroup():
    days = pd.Series(pd.date_range("2021-01-01", periods=100))
    codes, labels = levels_of(days)
    assert (days < labels[0].removeprefix("before ")).tolist() == (codes == 0).tolist()
    codes, labels = levels_of(pd.Series([*map(str, range(60)), *["common"] * 9]))
    assert labels[-2:] == ["common", "(11 other levels)"]
    assert np.bincount(codes)[-2:].tolist() == [9, 11]


@pytest.mark.parametrize("cluster_size", [1, 10])
def test_noise_is_rarely_named_among_a_hundred_subgroups(cluster_size):
    random, alarms = np.random.default_rng(0), 0
    clusters = np.arange(300).repeat(cluster_size)
    sampling = Sampling.of(np.arange(len(clusters)), clusters, len(clusters))
    for _ in range(100):
        columns = {str(n): random.integers(0, 5, 300)[clusters] for n in range(20)}
        found = scan(random.normal(size=300)[clusters] ** 2, sampling, columns)
        assert found.looks == 100
        alarms += bool(found.worse)
    assert alarms <= 5


def test_a_few_heavy_rows_do_not_make_a_subgroup():
    random, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        sampling = Sampling.of(np.arange(400), None, 400, random.lognormal(0, 2, 400))
        columns = {str(n): random.integers(0, 5, 400) for n in range(3)}
        alarms += bool(scan(random.normal(size=400) ** 2, sampling, columns).worse)
    assert alarms <= 10


def test_one_wild_row_does_not_make_a_subgroup():
    losses, codes = np.r_[1e6, np.ones(399)], np.arange(400) % 4
    assert scan(losses, Sampling.of(np.arange(400), None, 400), {"a": codes}) == (4, [])


def test_a_noisier_subgroup_is_found_without_being_asked_for(people, tmp_path):
    is_west = people["region"] == "west"
    frame = people.assign(y=people["y"] + 2 * is_west * np.random.default_rng(1).normal(size=600))
    done = run(frame, tmp_path)
    [worst] = done.table("worst_subgroup").to_dict("records")
    rest = done.predictions[~is_west.to_numpy()]
    assert (worst["column"], worst["level"], worst["rows"]) == ("region", "west", is_west.sum())
    assert worst["rest"] == pytest.approx(
        metrics.root_mean_squared_error(rest["actual"], rest["predicted"])
    )
    assert set(done.table("subgroups")["column"]) == {"region"}


def test_a_group_whose_target_simply_varies_more_is_not_named(people, tmp_path):
    scale = np.where(people["region"] == "west", 3, 1)
    noise = np.random.default_rng(1).normal(size=600)
    frame = people.assign(x=scale**2 * people["x"], y=scale**2 * people["x"] + scale * noise)
    assert "worst_subgroup" not in run(frame, tmp_path).table_names


def test_rows_near_the_class_boundary_are_no_weak_spot_but_random_labels_are(people, tmp_path):
    random = np.random.default_rng(2)
    frame = pd.concat([people] * 4).assign(x=random.normal(size=2400))
    is_yes = 3 * frame["x"] + random.logistic(size=2400) > 0
    assert "worst_subgroup" not in run(frame.assign(y=is_yes), tmp_path / "even").table_names
    is_yes = is_yes.where(frame["region"] != "west", random.random(2400) < 0.5)
    assert run(frame.assign(y=is_yes), tmp_path).table("worst_subgroup")["level"][0] == "west"
