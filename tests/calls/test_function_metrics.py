"""A plain function as a metric."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import foldwise
from foldwise.core.errors import FoldwiseError
from foldwise.metrics.replication import replicated_influence
from foldwise.metrics.sampling import Sampling

CODE = """
    def my_mae(actual, predicted, q=1):
        actual -= predicted  # It may alter what it is given.
        return q * np.abs(actual).mean()
    def total(actual, predicted): return np.abs(actual - predicted).sum()
    def gain(actual, predicted): return -np.abs(actual - predicted).mean()
"""
METRICS = """
metrics:
  - {_target_: mine.my_mae, better: lower}
  - {_target_: mine.total, better: lower}
  - {_target_: mine.gain, better: higher}
"""


def scores(run):
    return run.metrics.query("predictor == 'model' and part == 'test'").set_index("metric")


@pytest.mark.parametrize("split", [[], ["split.repeats=2"], ["split=group", "split.column=area"]])
def test_a_built_in_metric_written_as_a_function_has_its_score_and_interval(study, split):
    found = scores(study(METRICS, *split, code=CODE))[["value", "std_error", "lower", "upper"]]
    np.testing.assert_allclose(found.loc["my_mae"], found.loc["mae"])
    np.testing.assert_allclose(found.loc["total"], 120 * found.loc["mae"])


@pytest.mark.parametrize(("rows", "unit_size"), [(40, 1), (3000, 1), (3000, 50), (200_000, 1)])
def test_the_standard_error_of_a_root_mean_square_is_the_delta_methods(rows, unit_size):
    random = np.random.default_rng(rows)
    units = np.arange(rows) // unit_size
    squares = (random.normal(size=rows) * random.uniform(1, 2, rows)[units]) ** 2
    influence = replicated_influence(lambda at: squares[at].mean() ** 0.5, units, np.ones(rows))
    sampling = Sampling.of(np.arange(rows), units, np.inf)
    expected = sampling.std_error(squares / (2 * squares.mean() ** 0.5))
    assert sampling.std_error(influence) == pytest.approx(expected, rel=0.12)


def test_the_standard_error_of_a_median_is_the_textbooks():
    rows, sampling = np.arange(2000), Sampling.of(np.arange(2000), None, np.inf)
    found = [
        sampling.std_error(
            replicated_influence(lambda at, x=x: np.median(x[at]), rows, np.ones(2000))
        )
        for x in np.random.default_rng(0).normal(size=(10, 2000))
    ]
    assert np.mean(found) == pytest.approx((np.pi / 2 / 2000) ** 0.5, rel=0.15)


def test_a_stored_sweep_is_ranked_and_reported_without_the_code(study):
    models = "model=ols,ridge,mean"
    sweep = study(METRICS, models, "output.rank_by=gain", code=CODE, sweep=True)
    expected = study("", models, "output.rank_by=mae", sweep=True).leaderboard
    assert "gain" not in expected
    Path("mine.py").unlink()
    sys.modules.pop("mine", None)
    compared = foldwise.compare(sweep.path, rank_by="gain")
    for board in sweep.leaderboard, compared.leaderboard:
        assert board["model"].tolist() == expected["model"].tolist()
        np.testing.assert_allclose(board["p_value"], expected["p_value"])
    assert "higher is better" in (compared.path / "report.html").read_text(encoding="utf-8")
    assert "mine" not in sys.modules


def test_a_search_optimises_it(study):
    search = "model=ridge", "search=grid", "search.space.model.alpha=[0.1,1e4]", "split=holdout"
    own = study(METRICS, *search, "search.metric=gain", code=CODE).trials
    built_in = study("", *search, "search.metric=mae").trials
    np.testing.assert_allclose(own["gain"], -built_in["mae"])
    assert own["chosen"].tolist() == [True, False]


def test_runs_under_other_arguments_are_not_ranked_together(study):
    sweep = study(METRICS, "metrics.0.q=1,2", "output.rank_by=my_mae", code=CODE, sweep=True)
    board = sweep.leaderboard.sort_values("run")
    assert board["my_mae"].tolist() == pytest.approx((board["mae"] * [1, 2]).tolist())
    assert board["group"].nunique() == 2


def test_scikit_learns_metrics_of_classes_get_labels_or_probabilities(study):
    frame = pd.read_csv("houses.csv")
    frame["price"] = np.where(frame["price"] + 90 * frame.pop("noise") > 700, "dear", "low")
    frame.to_csv("houses.csv", index=False)
    run = study("""
        metrics:
          - {_target_: sklearn.metrics.f1_score, better: higher}
          - {_target_: sklearn.metrics.roc_auc_score, better: higher}
          - {_target_: sklearn.metrics.log_loss, better: lower, name: loss, probabilities: true}
    """)
    found = scores(run)
    for own, built_in in ("f1_score", "f1"), ("roc_auc_score", "auc"), ("loss", "log_loss"):
        assert found["value"][own] == pytest.approx(found["value"][built_in])
        assert found["std_error"][own] == pytest.approx(found["std_error"][built_in], rel=0.15)


def test_weights_are_passed_on_or_refused(study):
    config = "metrics: [{_target_: sklearn.metrics.mean_absolute_error, better: lower}]"
    run = study(config, "dataset.weight=area")
    table, found = run.predictions, scores(run)
    expected = sk.mean_absolute_error(table.actual, table.predicted, sample_weight=table.weight)
    assert found["value"]["mean_absolute_error"] == pytest.approx(expected)
    assert found["std_error"]["mean_absolute_error"] == pytest.approx(found["std_error"]["mae"])
    with pytest.raises(FoldwiseError, match="takes no row weights"):
        study(METRICS, "dataset.weight=area", code=CODE)


def test_it_scores_ratings(study):
    random = np.random.default_rng(0)
    pairs = {"u": np.repeat(np.arange(20), 10), "i": np.tile(np.arange(10), 20)}
    pd.DataFrame({**pairs, "price": random.integers(1, 6, 200)}).to_csv("houses.csv", index=False)
    found = scores(study(METRICS, "dataset.user=u", "dataset.item=i", "model=bias", code=CODE))
    assert found["value"]["my_mae"] == pytest.approx(found["value"]["mae"])
    assert found["std_error"]["my_mae"] == pytest.approx(found["std_error"]["mae"])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("metrics.0.qq=2", "my_mae takes no metrics.0.qq"),
        ("metrics.0.name=rmse", "Set metrics.0.name to another name"),
        ("~metrics.0.better", "better needs a value: lower or higher"),
        ("metrics.0._target_=numpy.subtract", "must return one number"),
        ("output.rank_by=gainn", "Did you mean 'gain'"),
    ],
)
def test_a_mistake_is_named(study, override, message):
    with pytest.raises(FoldwiseError, match=message):
        study(METRICS, override, code=CODE)
