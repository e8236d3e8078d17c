"""The verdict against the baseline has power, and a quick version of the validity benchmark."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from foldwise.metrics.sampling import Sampling
from tests.tabular.samples import kinds, run

VALIDITY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/validity_scores.py"))
Scenario, simulate = VALIDITY["Scenario"], VALIDITY["simulate"]


def held_out(done, metric, predictor="model"):
    return done.metrics.set_index(["predictor", "part", "metric"]).loc[predictor, "test", metric]


def events(seed, rows=200, slope=1.05):
    """With the default slope, the true AUC is 0.75."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    return frame.assign(y=(random.random(rows) < special.expit(slope * frame["a"])).astype(int))


def test_with_200_rows_and_an_auc_of_three_quarters_the_gain_is_found_and_noise_is_not():
    shares = simulate(Scenario("class", "independent", 200), tables=40)
    assert shares["power"] >= 0.9
    assert shares["false gain"] <= 0.05
    assert min(shares[f"score {number}"] for number in (1, 2, 3)) >= 0.85


@pytest.mark.parametrize("rows", ["groups", "time", "weights", "frequency"])
def test_intervals_and_verdicts_allow_for_the_kind_of_row(rows):
    """The bounds are wide, since these are 40 tables where the benchmark has 400."""
    shares = simulate(Scenario("number", rows, 300), tables=40)
    assert min(shares[f"score {number}"] for number in (1, 2, 3)) >= 0.8
    assert 0.935 <= shares["prediction"] <= 0.985
    assert shares["false gain"] <= 0.1


def test_a_real_gain_of_uncertain_size_is_not_called_chance():
    done = run(events(1))
    assert held_out(done, "auc")["lower"] > 0.6
    assert kinds(done) == {"uncertain_gain"}
    assert kinds(run(events(3, rows=2000))) == set()
    [message] = run(events(3, slope=0)).findings["message"]
    assert "Do not rely on it" in message


def test_a_real_pattern_under_too_much_noise_says_so():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 160))).add_prefix("x")
    done = run(frame.assign(y=frame["x0"] + random.normal(size=300)))
    [message] = done.findings.query("kind == 'no_better_than_baseline'")["message"]
    assert "carry some signal" in message


def test_one_missed_event_does_not_stretch_the_interval_of_auc():
    random, y = np.random.default_rng(0), np.arange(280) < 28
    marker = np.append(-3, (random.normal(size=280) + 2.2 * y)[1:])
    auc = held_out(run(pd.DataFrame({"marker": marker, "y": y.astype(int)})), "auc")
    assert 0.88 < auc["value"] < 0.94
    assert 0.72 < auc["lower"] < 0.85


@pytest.mark.parametrize("right", [200, 380, 400])
def test_a_share_of_independent_rows_gets_about_wilsons_interval(right):
    is_right = (np.arange(400) < right).astype(float)
    sampling = Sampling.of(np.arange(400), None, np.inf)
    ends = right / 400 + np.array(sampling.share_uncertainty(is_right, right / 400)[1:])
    expected = stats.binomtest(right, 400).proportion_ci(method="wilson")
    assert ends == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(
    ("slope", "split", "low", "high"),
    [(3, "kfold", 1, 1.1), (0, "kfold", 1.15, 1.501), (0, "holdout", 0.999, 1.001)],
)
def test_only_an_unstable_model_widens_the_standard_error(slope, split, low, high):
    done = run(events(1, 1000, slope), f"split={split}")
    rows = done.predictions
    losses = -np.log(np.where(rows["actual"] == 1, rows["p_1"], 1 - rows["p_1"]))
    assert low <= held_out(done, "log_loss")["std_error"] / stats.sem(losses) <= high


def test_a_lead_over_a_few_groups_asks_for_more_of_them():
    frame = events(0, rows=300).assign(site=np.repeat([1, 2, 3], 100))
    frame["y"] = frame["a"] * np.where(frame["site"] == 3, 0.2, 1) + frame["b"]
    done = run(frame.drop(columns="b"), "dataset.group=site", "split.folds=3")
    [message] = done.findings.query("kind == 'no_better_than_baseline'")["message"]
    assert "only 3 independent periods or groups" in message
