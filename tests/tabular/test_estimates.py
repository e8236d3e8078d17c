"""Every run says what it will cost, and one that cannot be done is refused with its cause."""

import re

import pytest
from pandas.testing import assert_frame_equal

from foldwise import InputError
from foldwise.core import estimates
from foldwise.execution import run_time
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace
from tests.tabular.samples import run, table
from tests.tabular.test_many_levels import zips
from tests.tabular.test_models import every_model, settings


def plan(frame, *overrides, with_time=False):
    study = compose_study(None, ["dataset.target=y", "jobs=1", *overrides], has_data=True)
    experiment = study.jobs[0].experiment
    return Workspace(experiment, frame).plan(experiment, with_time)


@every_model
def test_every_model_has_an_estimate(name):
    facts = plan(table(), *settings(name), with_time=True)
    assert re.fullmatch(
        r"(under a second|about \d+(\.\d)? (s|min)) on 1 core", facts["Estimated time"]
    )
    assert re.fullmatch(r"about \d+ MB", facts["Estimated memory"])


@pytest.mark.parametrize("override", ["model=lasso", "selection=pvalue", "model.intercept=false"])
def test_what_needs_a_huge_gram_matrix_is_refused_with_its_column(override, monkeypatch):
    monkeypatch.setattr(estimates, "available_memory", lambda: 1e9)
    frame = zips(20_000, 6000)
    assert plan(frame)["Estimated memory"].endswith("MB")
    with pytest.raises(InputError, match=r"about [\d.]+ GB of memory.*'zip' has 5,\d+ levels"):
        run(frame, override)


@pytest.mark.parametrize("model", ["logistic", "lasso", "gradient_descent"])
def test_each_class_has_coefficients_of_its_own_to_pay_for(model, monkeypatch):
    monkeypatch.setattr(estimates, "available_memory", lambda: 4e9)
    frame = zips(5000, 500)
    two, many = (frame.assign(y=[f"class {n % k}" for n in range(5000)]) for k in (2, 60))
    assert plan(two, f"model={model}")["Estimated memory"].endswith("MB")
    with pytest.raises(InputError, match=r"about [\d.]+ GB of memory"):
        plan(many, f"model={model}")


def test_a_long_run_is_refused_unless_the_limit_is_raised():
    frame, forest = table(3000), ("model=random_forest", "model.n_estimators=20", "split=loo")
    with pytest.raises(InputError, match=r"would take about .*3,001 times.*limits.seconds"):
        plan(frame, *forest, "limits.seconds=1")
    assert (
        " on 1 core"
        in plan(frame, *forest, "limits.seconds=1000000", with_time=True)["Estimated time"]
    )


def test_leave_one_out_by_formula_is_not_costed_as_a_fit_per_row():
    facts = plan(table(20_000), "split=loo", "limits.seconds=10", with_time=True)
    assert facts["Fits"] == "20,001"  # So many real fits would be refused.


def test_a_small_run_is_not_timed(monkeypatch):
    monkeypatch.delattr(run_time, "seconds_of_fits")
    assert "Estimated time" not in plan(table(2000))


@pytest.mark.parametrize("model", ["model=ridge", "model=random_forest"])
def test_timing_a_run_does_not_change_its_result(model, monkeypatch):
    frame = table(300)
    untimed = run(frame, model)
    monkeypatch.setattr(run_time, "_WORST_SECONDS_PER_FIT", 1e9)
    assert_frame_equal(run(frame, model).predictions, untimed.predictions, check_exact=True)
