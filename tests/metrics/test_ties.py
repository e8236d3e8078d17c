import numpy as np
import pytest
from scipy import stats

from foldwise.core.folds import k_folds
from foldwise.metrics.base import Predictions, all_metrics, metric_named
from foldwise.metrics.ties import RowScores, paired_tests, row_losses


def scored(losses, train_rows=np.inf):
    return RowScores(np.arange(len(losses)), losses, None, train_rows, b"")


def rate_of_untying_the_first(weights, size, holdout=False, trials=300):
    """Each candidate is OLS on three features of its own, which have one of these weights."""
    random, rows, untied = np.random.default_rng(0), np.arange(size), 0
    for trial in range(trials):
        X = random.normal(size=(len(weights), size, 3))
        y = weights @ X.sum(axis=2) + random.normal(size=size)
        folds = k_folds(rows, 5, trial)[: 1 if holdout else 5]
        candidates = []
        for own in X:
            fits = [np.linalg.lstsq(own[fold.train], y[fold.train])[0] for fold in folds]
            errors = [y[f.test] - own[f.test] @ fit for f, fit in zip(folds, fits, strict=True)]
            candidates.append(scored(np.concatenate(errors) ** 2, 0.8 * size))
        best = min(candidates, key=lambda candidate: candidate.losses.mean())
        p_values, least = paired_tests(best, [c for c in candidates if c is not best])
        untied += candidates[0] is not best and p_values[0] < least
    return untied / trials


@pytest.mark.parametrize(
    ("weights", "holdout"),
    [([0, 0], False), ([0.5, 0.5], False), ([0.5, 0.5], True), ([0.3] * 6, False)],
)
def test_a_model_as_good_as_any_is_rarely_untied(weights, holdout):
    assert rate_of_untying_the_first(weights, 100, holdout) <= 0.05


def test_a_worse_model_is_untied():
    assert rate_of_untying_the_first([0.2, 0.6], 300, trials=50) > 0.9


def test_with_few_rows_and_endless_training_it_is_the_paired_t_test():
    one, other = sorted(np.random.default_rng(0).exponential(size=(2, 9)), key=np.mean)
    assert paired_tests(scored(one), [scored(other)]) == (
        [pytest.approx(stats.ttest_rel(one, other).pvalue)],
        0.05,
    )


@pytest.mark.parametrize("metric", ["rmse", "r2", "explained_variance"])
@pytest.mark.parametrize("seed", range(5))
def test_a_run_with_one_wild_row_is_not_tied(metric, seed):
    actual, *noises = np.random.default_rng(seed).normal(size=(6, 100))
    predicted = [actual + 0.7 * noise for noise in noises]
    predicted[-1][0] = 46  # This makes R² about -20.
    best, *others = sorted(
        (
            scored(row_losses(metric_named(metric), Predictions(actual, {"predicted": own})), 80)
            for own in predicted
        ),
        key=lambda run: run.losses.mean(),
    )
    p_values, least = paired_tests(best, others)
    assert [p >= least for p in p_values] == [True, True, True, False]


def test_making_one_row_worse_never_makes_a_tie():
    best, extra = np.random.default_rng(0).exponential(size=(2, 200))
    for size in 0, 10, 100, 1e4:
        worse = best + 0.05 * extra + size * (np.arange(200) == 0)
        assert paired_tests(scored(best, 160), [scored(worse, 160)])[0][0] < 1e-6


def test_heavy_tails_keep_the_error_rate():
    random, untied = np.random.default_rng(0), 0
    for _ in range(400):
        best, other = sorted(random.standard_t(4, size=(2, 150)) ** 2, key=np.mean)
        untied += paired_tests(scored(best, 600), [scored(other, 600)])[0][0] < 0.05
    assert untied / 400 <= 0.05


@pytest.mark.parametrize("metric", all_metrics("number"), ids=lambda metric: metric.name)
def test_row_losses_order_runs_as_their_metric_does(metric):
    actual, noise = np.random.default_rng(0).normal([[20], [0.5]], 2, size=(2, 50))
    near, far = (Predictions(actual, {"predicted": actual + size * noise}) for size in (1, 2))
    assert row_losses(metric, near).mean() < row_losses(metric, far).mean()
    assert np.corrcoef(row_losses(metric, far), np.abs(noise))[0, 1] > 0


def test_candidates_that_are_alike_count_as_one_comparison():
    best, *unrelated = np.random.default_rng(0).exponential(size=(51, 500))
    unrelated = [losses + 1 for losses in unrelated]
    alike = [best + share * unrelated[0] for share in np.linspace(0.1, 1, 50)]
    assert paired_tests(scored(best), map(scored, alike))[1] > 0.04
    assert paired_tests(scored(best), map(scored, unrelated))[1] < 0.004
