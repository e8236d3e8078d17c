"""What a report says of a search's settings."""

import inspect

import numpy as np
import pytest

import foldwise
from foldwise.metrics.base import metric_named
from foldwise.report.content.setting_effects import setting_verdicts
from foldwise.report.sections.search import TPE_STARTUP_TRIALS


def verdicts(count, seed, std_error=0.01):
    """Of random trials whose score depends on `real` and `also`, but not on `idle`."""
    values = np.random.default_rng(seed).uniform(size=(count, 3))
    trials = [{"real": a, "also": b, "idle": c, "mae": 2 * a + b} for a, b, c in values]
    return setting_verdicts(trials, ["real", "also", "idle"], metric_named("mae"), std_error, False)


def test_a_real_setting_is_found_and_an_idle_one_seldom():
    found = [verdicts(30, seed) for seed in range(40)]
    assert all(one["real"] == "yes" for one in found)
    assert sum(one["idle"] == "yes" for one in found) <= 5


def test_few_trials_or_differences_within_the_noise_prove_nothing():
    assert set(verdicts(9, 0).values()) == {"too few trials to say"}
    assert set(verdicts(30, 0, std_error=5).values()) == {"hardly"}


@pytest.mark.parametrize("trials", [4, 12])
def test_start_up_draws_are_called_so(homes, page, trials):
    overrides = ["dataset.target=price", "model=ridge", "search=tpe", "split=holdout"]
    run = foldwise.run(None, [*overrides, f"search.trials={trials}"], data=homes)
    text = page(run).cards["settings-searched"]["text"]
    assert "TPE starts with 10 random draws" in text
    assert ("raise search.trials" in text) == (trials == 4)


def test_the_number_of_start_up_draws_is_optunas():
    from optuna.samplers import TPESampler

    assert (
        inspect.signature(TPESampler).parameters["n_startup_trials"].default == TPE_STARTUP_TRIALS
    )


def test_the_ranges_are_shown_and_a_grid_needs_few_trials(homes, made, page):
    [line] = page(made("tuned")).table("settings-searched").to_dict("records")
    assert (line["searched"], line["matters?"]) == ("0.1, 1, 10", "yes")
    overrides = ["dataset.target=price", "model=ridge", "search=random", "search.trials=3"]
    space = "search.space.model.alpha=tag(log,interval(0.5,20))"
    table = page(foldwise.run(None, [*overrides, space], data=homes)).table("settings-searched")
    assert table["searched"][0] == "0.5 to 20, log scale"
    assert table["matters?"][0] == "too few trials to say"
