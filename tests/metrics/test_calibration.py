"""The calibration slope and intercept, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from foldwise.metrics.base import Predictions
from foldwise.metrics.calibration import CalibrationIntercept, CalibrationSlope


@pytest.mark.parametrize(("slope", "shift"), [(1, 0), (0.1, 2), (3, -1), (-0.5, 0)])
def test_the_estimates_and_their_errors_are_those_of_a_logistic_regression(slope, shift):
    random = np.random.default_rng(0)
    log_odds, weights = random.normal(0, 3, 500), random.uniform(0.5, 2, 500)
    y = (random.random(500) < expit(shift + slope * log_odds)).astype(float)
    tested = Predictions(y, {"predicted": expit(log_odds)}, weights=weights)
    designs = {
        CalibrationSlope(): {"exog": sm.add_constant(log_odds)},
        CalibrationIntercept(): {"exog": np.ones(500), "offset": log_odds},
    }
    for metric, design in designs.items():
        model = sm.GLM(y, family=sm.families.Binomial(), var_weights=weights, **design)
        fit, value = model.fit(cov_type="HC0"), metric.score(tested)
        error = np.linalg.norm((metric.influence(tested) - value) * weights / weights.sum())
        assert (value, error) == pytest.approx((fit.params[-1], fit.bse[-1]), rel=1e-4)


@pytest.mark.parametrize("given", [[0.1, 0.2, 0.8, 0.9], [0.3] * 4])
def test_separated_classes_and_constant_probabilities_have_no_slope(given):
    tested = Predictions(np.array([0.0, 0, 1, 1]), {"predicted": np.array(given)})
    assert np.isnan(CalibrationSlope().score(tested))
