"""The fast formulas against the plain ones, on tables full of ties."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

from foldwise.parts import Predictions
from foldwise.survival.brier import IntegratedBrier
from foldwise.survival.concordance import concordance
from foldwise.survival.groups import round_times
from foldwise.survival.kaplan_meier import KaplanMeier, log_rank
from foldwise.survival.likelihood import PartialLikelihood, RiskSets

seeds, sizes = st.integers(0, 10_000), st.integers(1, 40)


def drawn(seed, count):
    random = np.random.default_rng(seed)
    times = random.integers(random.choice([3, 8, 1000]), size=count)
    actual = np.column_stack([times, random.random(count) < 0.6]).astype(float)
    return random, actual, random.uniform(0.5, 2, count)


def slope(function, at, step=1e-6):
    """The derivative in each entry of `at`, by central differences."""
    moves = step * np.eye(len(at))
    return np.array([(function(at + move) - function(at - move)) / (2 * step) for move in moves])


def plain_concordance(actual, predicted, weights):
    right = total = 0
    for i, j in permutations(range(len(actual)), 2):
        (time, is_event), (later, ends) = actual[i], actual[j]
        if is_event and (time < later or (time == later and not ends)):
            total += weights[i] * weights[j]
            right += weights[i] * weights[j] * (1 + np.sign(predicted[j] - predicted[i])) / 2
    return right / total if total else np.nan


@given(seeds, sizes)
def test_the_concordance_counts_every_pair_and_its_influence_is_its_derivative(seed, count):
    random, actual, weights = drawn(seed, count)
    predicted = random.integers(random.choice([1, 4, 1000]), size=count).astype(float)
    score, influence = concordance(actual, predicted, weights)
    assert_allclose(score, plain_concordance(actual, predicted, weights), atol=1e-12)
    derivative = slope(lambda w: concordance(actual, predicted, w)[0], weights)
    assert_allclose(influence, derivative * weights.sum(), atol=1e-6)


def plain_brier(actual, chance, weights, horizon):
    times, is_event = actual[:, 0], actual[:, 1] > 0

    def uncensored_before(time):
        share = 1.0
        for u in np.unique(times[~is_event & (times < time)]):
            censored = weights[(times == u) & ~is_event].sum()
            share *= 1 - censored / (censored + weights[times > u].sum())
        return share

    total = 0
    for time, ended, p, weight in zip(times, is_event, chance, weights, strict=True):
        if ended and time <= horizon:
            total += weight * (1 - p) ** 2 / uncensored_before(time)
        elif time >= horizon:
            total += weight * p**2 / uncensored_before(horizon)
    return total / weights.sum()


@given(seeds, sizes)
def test_the_brier_score_is_grafs_and_its_influence_is_its_derivative(seed, count):
    random, actual, weights = drawn(seed, count)
    horizons = (1.0, 2.0, 4.5)
    columns = {f"p_{h:g}": random.random(count) for h in horizons}
    metric = IntegratedBrier(horizons)

    def score(weights):
        return metric.score(Predictions(actual, columns, weights=weights))

    each = [plain_brier(actual, columns[f"p_{h:g}"], weights, h) for h in horizons]
    assert_allclose(score(weights), np.trapezoid(each, horizons) / 3.5, atol=1e-12)
    influence = metric.influence(Predictions(actual, columns, weights=weights))
    assert_allclose(influence - score(weights), slope(score, weights) * weights.sum(), atol=1e-6)


def plain_likelihood(actual, weights, strata, scores):
    total, risks = 0, weights * np.exp(scores)
    for stratum, time in {(s, t) for s, (t, event) in zip(strata, actual, strict=True) if event}:
        at_risk = (strata == stratum) & (actual[:, 0] >= time)
        tied = at_risk & (actual[:, 0] == time) & (actual[:, 1] > 0)
        left = risks[at_risk].sum() - np.arange(tied.sum()) / tied.sum() * risks[tied].sum()
        total += weights[tied] @ scores[tied] - weights[tied].mean() * np.log(left).sum()
    return total


@given(seeds, sizes)
def test_the_likelihood_is_efrons_with_its_derivatives(seed, count):
    random, actual, weights = drawn(seed, count)
    assume(actual[:, 1].any())
    strata, X = random.integers(random.choice([1, 4]), size=count), random.normal(size=(count, 2))
    sets, slopes = RiskSets(actual, weights, strata), random.normal(size=2)
    found = PartialLikelihood(sets, X @ slopes)
    assert_allclose(found.value, plain_likelihood(actual, weights, strata, X @ slopes), atol=1e-9)
    gradient = slope(lambda b: plain_likelihood(actual, weights, strata, X @ b), slopes)
    assert_allclose(found.gradient @ X, gradient, atol=1e-6)
    assert_allclose(weights @ found.score_residuals(X, found.means(X)), gradient, atol=1e-6)
    hessian = slope(lambda b: PartialLikelihood(sets, X @ b).gradient @ X, slopes)
    assert_allclose(found.information(X, found.means(X)), -hessian, atol=1e-6)


def test_the_curve_and_the_log_rank_test_equal_statsmodels():
    random, actual, _ = drawn(1, 200)
    theirs, groups = SurvfuncRight(*actual.T), random.integers(3, size=200)
    assert_allclose(KaplanMeier(actual).survival(theirs.surv_times), theirs.surv_prob)
    assert_allclose(log_rank(actual, groups), survdiff(*actual.T, groups)[1])


@pytest.mark.parametrize(
    ("end", "step", "last"), [(52, 5, 50), (1022, 100, 1000), (0.35, 0.05, 0.35), (12, 2, 12)]
)
def test_default_times_are_round(end, step, last):
    assert round_times(end, 10)[[1, -1]].tolist() == [step, last]
