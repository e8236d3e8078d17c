import numpy as np
import pytest
from scipy import stats

from runner.core.folds import k_folds
from runner.metrics.ties import RowScores, paired_tests


def scored(losses, train_rows=np.inf):
    return RowScores(losses.mean(), np.arange(len(losses)), losses, None, train_rows, b"")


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
        best = min(candidates, key=lambda candidate: candidate.score)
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


def test_with_endless_training_rows_it_is_the_paired_t_test():
    one, other = np.random.default_rng(0).exponential(size=(2, 80))
    assert paired_tests(scored(one), [scored(other)]) == (
        [pytest.approx(stats.ttest_rel(one, other).pvalue)],
        0.05,
    )


def test_candidates_that_are_alike_count_as_one_comparison():
    best, *unrelated = np.random.default_rng(0).exponential(size=(51, 500))
    alike = [best + share * unrelated[0] for share in np.linspace(0.1, 1, 50)]
    assert paired_tests(scored(best), map(scored, alike))[1] > 0.04
    assert paired_tests(scored(best), map(scored, unrelated))[1] < 0.004
