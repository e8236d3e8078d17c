"""What `compare` says of runs that were made apart."""

import pandas as pd
import pytest

import foldwise


@pytest.mark.parametrize(
    ("first", "second", "is_comparable"),
    [
        ("model=ols", "model=glm model.family=poisson", False),
        ("model=ols", "model=glm model.family=gamma", True),
        ("model=glm model.family=poisson", "model=glm model.family=negative_binomial", True),
        ("model=ols", "model=ols cleaning.rules=[{keep:area>60}]", False),
    ],
)
def test_likelihoods_compare_only_on_one_measure_and_the_same_rows(
    houses, first, second, is_comparable
):
    pd.read_csv("houses.csv").round({"price": 0}).to_csv("houses.csv", index=False)
    runs = [
        foldwise.run(None, [*houses, "split=none", *words.split()]) for words in (first, second)
    ]
    compared = foldwise.compare(runs)
    assert compared.leaderboard["aic"].notna().all()
    assert ("not_comparable" not in set(compared.findings["kind"])) == is_comparable


def test_a_run_made_twice_is_no_second_seed(houses):
    first, again, other = (foldwise.run(None, [*houses, f"seed={seed}"]) for seed in (0, 0, 1))
    board = foldwise.compare([first, again]).leaderboard
    assert "seeds" not in board and board["tied_with_best"].all()
    board = foldwise.compare([first, again, other]).leaderboard.sort_values("run")
    assert board["seeds"].tolist() == [2, 1, 2]
    assert board["mean_rmse"].iloc[0] == pytest.approx(board["rmse"].iloc[[0, 2]].mean())


def test_a_comparison_of_comparisons_names_the_folders_with_the_models(houses):
    runs = [foldwise.run(None, [*houses, f"model={name}"]) for name in ("ols", "mean", "ridge")]
    board = foldwise.compare([foldwise.compare(runs[:2]), runs[2]]).leaderboard.sort_values("run")
    assert board["model"].tolist() == ["ols", "mean", "ridge"]
    assert board["folder"].tolist() == [str(run.path) for run in runs]
