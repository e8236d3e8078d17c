import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LinearRegression, SGDRegressor
from sklearn.preprocessing import scale

from foldwise import FitError
from foldwise.core.context import Context
from foldwise.tabular.kernels.gradient_steps import epoch
from foldwise.tabular.models.gradient_descent import GradientDescent
from foldwise.tabular.models.sgd import Sgd
from tests.tabular.samples import correlated, design, every_level, kinds, run, table


@pytest.mark.parametrize("size", [1, 4, 10])
def test_the_kernel_steps_down_the_gradient_of_each_batch(size):
    random = np.random.default_rng(0)
    X = random.normal(size=(10, 4)) * (random.random((10, 4)) < 0.5)
    X[3] = X[:, 2] = 0
    centre, y, weights = X.mean(axis=0), random.normal(size=10), random.uniform(1, 2, 10)
    order, expected = random.permutation(10), np.ones(4)
    for start in range(0, 10, size):
        rows = order[start : start + size]
        Z = X[rows] - centre
        expected -= 0.1 / size * Z.T @ (weights[rows] * (Z @ expected - y[rows]))
    stored, b = sparse.csr_array(X), np.ones(4)
    epoch(stored.indptr, stored.indices, stored.data, centre, y, weights, order, size, 0.1, b)
    assert_allclose(b, expected, atol=1e-12)


@settings(max_examples=20)
@given(st.integers(0, 10_000), st.sampled_from(["all", 1, 16]))
def test_the_default_step_converges_despite_outliers_and_rare_levels(seed, size):
    X, y = correlated(100, 4, seed)
    X[0, 3] *= 100
    X = np.column_stack([X, np.arange(100) == 5, X[:, 0]])
    fit = GradientDescent(batch_size=size).fit(design(X, y), Context(seed))
    exact = LinearRegression().fit(scale(X), y).predict(scale(X))
    assert np.mean((fit.predict(X) - exact) ** 2) <= 1.01e-5 * y.var()


def test_the_losses_are_those_of_the_rows():
    frame = table()
    Z, y = scale(every_level(frame)), (frame["y"] - frame["y"].mean()).to_numpy()
    exact, b, expected = np.linalg.lstsq(Z, y)[0], np.zeros(Z.shape[1]), []
    for number in range(6):
        expected.append([number, np.mean((Z @ b - y) ** 2) / 2, np.linalg.norm(b - exact)])
        b -= 0.3 / (1 + 0.5 * number) * Z.T @ (Z @ b - y) / len(y)
    schedule = "model.step=0.3", "model.schedule=inverse", "model.decay=0.5", "model.epochs=5"
    done = run(frame, "model=gradient_descent", *schedule)
    assert_allclose(done.losses[["epoch", "loss", "distance"]], expected)
    assert kinds(done) == {"not_converged"}
    assert not kinds(run(frame, "model=gradient_descent"))


@pytest.mark.parametrize(
    ("overrides", "fix"),
    [
        (["model=gradient_descent", "model.step=1.6"], "model.step=auto"),
        (["model=gradient_descent", "model.step=1e200"], "model.step=auto"),
        (["model=gradient_descent", "model.step=1", "model.batch_size=1"], "model.step=auto"),
        (["model=sgd", "model.eta0=50"], "model.eta0=auto"),
    ],
)
def test_divergence_is_a_failure_that_names_the_fix(overrides, fix):
    with pytest.raises(FitError, match=f"diverged.*{fix}"):
        run(table(), *overrides)


def test_sgd_is_scikit_learns_on_standardised_terms():
    X, y = correlated(100, 4, 0)
    peer = SGDRegressor(tol=Sgd.tol * y.var(), random_state=4).fit(scale(X), y - y.mean())
    fit = Sgd().fit(design(X, y), Context(seed=4))
    assert_allclose(fit.predict(X), peer.predict(scale(X)) + y.mean(), rtol=1e-9)
    assert "not_converged" in kinds(run(table(), "model=sgd", "model.max_iter=2"))
