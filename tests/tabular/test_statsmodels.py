"""The models that statsmodels fits, against its own fits of the raw columns."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.metrics import mean_pinball_loss
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime

import foldwise
from foldwise.core.errors import InputError
from foldwise.tabular.linear import quantile_fit
from foldwise.tabular.linear.reml import GroupSums
from foldwise.tabular.models import robust

from .samples import kinds, run, score, statistics, table, terms_of
from .test_invariance import assert_names_do_not_matter, assert_units_do_not_matter

FORMULA, ORDER = "y ~ a + b + kind", ["Intercept", "a", "b", "kind[T.q]", "kind[T.r]", "kind[T.s]"]


def assert_same_table(ours, peer, rtol, order=ORDER):
    columns = {"estimate": peer.params, "std_error": peer.bse, "lower": peer.conf_int()[0]}
    for name, expected in columns.items():
        assert_allclose(ours.coefficients[name], expected[order], rtol=rtol)


def grouped(spread=1):
    frame, random = table(360), np.random.default_rng(3)
    group = np.arange(360) % 30
    effects = spread * random.normal(size=(30, 2))[group] * [3, 0.7]
    return frame.assign(group=group, y=frame["y"] + effects[:, 0] + effects[:, 1] * frame["a"])


@pytest.mark.parametrize("quantile", [0.5, 0.85])
def test_quantile(quantile):
    frame = table(301)
    ours = run(
        frame, "model=quantile", f"model.quantile={quantile}", "split=none", "model.errors=classic"
    )
    peer = smf.quantreg(FORMULA, frame).fit(quantile, max_iter=5000, p_tol=1e-9)
    assert_same_table(ours, peer, 2e-3)
    assert statistics(ours)["pseudo_r2"] == pytest.approx(peer.prsquared, rel=1e-5)
    assert_allclose(ours.predict(frame)["predicted"], peer.fittedvalues, rtol=1e-4)


@pytest.mark.parametrize(
    ("quantile", "noise"), [(0.5, "normal"), (0.02, "normal"), (0.8, "wild"), (0.3, "whole")]
)
@pytest.mark.filterwarnings("ignore:Maximum number of iterations")
def test_a_long_table_reaches_the_least_pinball_loss(quantile, noise, monkeypatch):
    random, rows = np.random.default_rng(0), 3000
    x, is_rare = random.normal(size=rows), np.arange(rows) < 3
    X = np.linalg.qr(np.column_stack([np.ones(rows), x, is_rare]))[0] * rows**0.5
    y = {
        "normal": x + random.normal(size=rows),
        "wild": x + np.exp(x) * random.standard_cauchy(rows),
        "whole": random.poisson(np.exp(x / 2)).astype(float),
    }[noise]
    # So few rows start as near that the first guess at the others' sides is wrong.
    monkeypatch.setattr(quantile_fit, "_NEAR", 0.3)
    parameters, converged = quantile_fit.fit_quantile(y, X, quantile)
    least = -linprog(-y, A_eq=X.T, b_eq=np.zeros(3), bounds=(quantile - 1, quantile)).fun
    loss = rows * mean_pinball_loss(y, X @ parameters, alpha=quantile)
    assert converged and loss == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize(("loss", "norm"), [("huber", "HuberT"), ("biweight", "TukeyBiweight")])
def test_robust(loss, norm):
    frame = table()
    frame.loc[::15, "y"] += 60
    ours = run(frame, "model=robust", f"model.loss={loss}", "split=none", "model.errors=classic")
    peer = smf.rlm(FORMULA, frame, M=getattr(sm.robust.norms, norm)()).fit(conv="coefs")
    assert_same_table(ours, peer, 1e-5)
    assert_allclose(ours.predict(frame)["predicted"], peer.fittedvalues, rtol=1e-6)


def test_a_weight_counts_as_repeats_of_a_row_in_a_quantile():
    frame, model = table(101).assign(w=np.arange(101) % 3 + 1), ("model=quantile", "split=none")
    repeated = run(frame.loc[frame.index.repeat(frame["w"])].drop(columns="w"), *model)
    weighted = run(frame, *model, "dataset.weight=w")
    # The minimum need not be unique, but its loss is.
    losses = [
        frame["w"] @ abs(r.predict(frame)["predicted"].to_numpy() - frame["y"])
        for r in (weighted, repeated)
    ]
    assert losses[0] == pytest.approx(losses[1], rel=1e-6)


@pytest.mark.parametrize("model", ["model=mixed model.group=town", "model.absorb=[town,grade]"])
def test_effects_by_group_depend_on_no_names_or_units(model):
    assert_names_do_not_matter(0, *model.split(), "split.folds=2")
    assert_units_do_not_matter(0, *model.split(), "split.folds=2")


def test_a_fit_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr(robust, "_ITERATIONS", 2)
    assert "not_converged" in kinds(run(table(), "model=robust"))


@pytest.mark.parametrize("slopes", ["", "a"])
def test_mixed(slopes):
    frame = grouped()
    ours = run(
        frame,
        "model=mixed",
        "model.group=group",
        f"model.slopes=[{slopes}]",
        "split=none",
        "model.errors=classic",
    )
    peer = smf.mixedlm(FORMULA, frame, slopes or "1", groups="group").fit(method="bfgs")
    assert_same_table(ours, peer, 2e-3)
    spreads = statistics(ours).filter(like="group_sd")
    assert_allclose(spreads, np.sqrt(np.diag(peer.cov_re)), rtol=2e-3)
    assert_allclose(ours.predict(frame)["predicted"], peer.fittedvalues, rtol=1e-3)
    new = ours.predict(frame.assign(group=99))
    assert_allclose(new["predicted"], peer.predict(frame), rtol=1e-3)
    assert not kinds(ours) & {"not_converged", "singular_fit"}


@pytest.mark.filterwarnings("ignore:.*optimization failed")
def test_the_likelihood_of_all_groups_at_once_is_that_of_statsmodels():
    frame = grouped()
    # Some groups have one row, and one has no spread in its slope's term.
    groups = np.where(frame.index < 5, 30 + frame.index, frame["group"])
    X = sm.add_constant(frame[["a", "b"]]).to_numpy(copy=True)
    X[groups == 7, 1] = 2
    y, root, lower = frame["y"].to_numpy(), np.array([[1.3, 0], [-0.2, 0.4]]), np.tril_indices(2)
    ours = GroupSums.of(np.column_stack([X, y]), X[:, :2], groups).profile(root @ root.T)
    peer = sm.MixedLM(y, X, groups, X[:, :2])
    peer.fit(maxiter=1, method="powell")
    assert ours.log_likelihood == pytest.approx(peer.loglike(root[lower]), rel=1e-10)
    assert_allclose((2 * ours.gradient @ root)[lower], peer.score(root[lower]), rtol=1e-7)


@pytest.mark.parametrize("spread", [0.3, 300])
def test_equal_groups_give_the_variances_of_an_analysis_of_variance(spread):
    random, group = np.random.default_rng(0), np.arange(4000) % 20
    y = pd.Series(spread * random.normal(size=20)[group] + random.normal(size=4000))
    model = "model=mixed", "model.group=group", "features.terms=[]", "split=none"
    ours = run(pd.DataFrame({"y": y, "group": group}), *model)
    within = y.groupby(group).var().mean()
    between = y.groupby(group).mean().var() - within / 200
    found = statistics(ours)[["group_sd(intercept)", "residual_std_error"]]
    assert_allclose(found, np.sqrt([between, within]), rtol=1e-4)
    assert "not_converged" not in kinds(ours)


def test_a_test_group_lends_nothing_to_its_own_prediction():
    model = "model=mixed", "model.group=group", "model.slopes=a"
    new_groups = score(run(grouped(), *model, "split=group", "split.column=group"))
    assert new_groups > 2 * score(run(grouped(), *model, "split=kfold"))


def test_groups_that_do_not_differ_are_a_finding():
    frame = grouped(spread=0)
    frame["y"] -= smf.ols(f"{FORMULA} + C(group)", frame).fit().fittedvalues
    ours = run(frame, "model=mixed", "model.group=group", "split=none")
    assert "singular_fit" in kinds(ours) and np.isfinite(ours.predict(frame)["predicted"]).all()


def test_a_quantile_is_scored_by_pinball_loss_against_the_training_quantile():
    frame = table(200)
    ours = run(frame, "model=quantile", "model.quantile=0.9", "split=holdout")
    tested = ours.predictions
    expected = mean_pinball_loss(tested["actual"], tested["predicted"], alpha=0.9)
    assert ours.metrics["metric"][0] == "pinball" and score(ours, "pinball") == pytest.approx(
        expected
    )
    trained = frame["y"].drop(tested["row"] - 1)
    assert (trained <= tested["baseline"][0]).mean() == pytest.approx(0.9, abs=0.01)


def test_a_quantile_of_a_log_target_is_not_shifted_to_the_mean():
    frame, model = table(400), ("model=quantile", "model.quantile=0.9", "split=none")
    predicted = run(frame, *model, "features.target_transform=log").predict(frame)["predicted"]
    assert (frame["y"] < predicted.to_numpy()).mean() == pytest.approx(0.9, abs=0.02)


GRADES = ["poor", "fair", "good", "superb"]
ORDINAL = "model=ordinal", f"model.levels=[{','.join(GRADES)}]"


def graded():
    frame = table(300)
    noisy = frame["y"] + np.random.default_rng(5).logistic(0, 4, len(frame))
    return frame.assign(y=pd.qcut(noisy, [0, 0.2, 0.5, 0.85, 1], GRADES))


def test_ordinal():
    frame = graded()
    peer = OrderedModel(frame["y"], terms_of(frame), distr="logit").fit(method="newton", disp=False)
    ours = run(frame.astype({"y": str}), *ORDINAL, "split=none")
    found = ours.coefficients
    assert list(found["term"][5:]) == ["poor|fair", "fair|good", "good|superb"]
    thresholds = peer.model.transform_threshold_params(peer.params)[1:-1]
    assert_allclose(found["estimate"], [*peer.params[:5], *thresholds], atol=1e-3)
    jacobian = approx_fprime(
        peer.params.to_numpy(), lambda p: peer.model.transform_threshold_params(p)[1:-1]
    )
    errors = np.sqrt(np.diag(jacobian @ peer.cov_params().to_numpy() @ jacobian.T))
    assert_allclose(found["std_error"], [*peer.bse[:5], *errors], rtol=1e-3)
    assert (found["lower"] < found["upper"]).all() and found["ratio"][0] == np.exp(
        found["estimate"][0]
    )
    assert_allclose(statistics(ours)[["aic", "pseudo_r2"]], [peer.aic, peer.prsquared], rtol=1e-6)
    probabilities = ours.predict(frame.drop(columns="y"))[[f"p_{grade}" for grade in GRADES]]
    assert_allclose(probabilities, peer.predict(), atol=1e-4)
    assert not kinds(ours) & {"not_converged", "separation"}


def test_ordered_classes_that_are_numbers_need_no_levels():
    frame = graded()
    numbered = run(
        frame.assign(y=frame["y"].cat.codes * 4), "model=ordinal", "split.stratify=false"
    )
    named = run(frame.astype({"y": str}), *ORDINAL, "split.stratify=false")
    assert score(numbered, "log_loss") == pytest.approx(score(named, "log_loss"))
    with pytest.raises(InputError, match=r"model\.levels"):
        run(frame.astype({"y": str}), "model=ordinal", "model.levels=[poor,good]")


def test_ordinal_with_no_terms_or_a_leak():
    frame = graded()
    frame = frame.assign(leak=frame["y"].cat.codes, y=frame["y"].astype(str))
    shares = run(frame, *ORDINAL, "features.terms=[]", "split=none").predict(frame[:1])
    assert_allclose(shares[[f"p_{grade}" for grade in GRADES]], [[0.2, 0.3, 0.35, 0.15]], atol=1e-4)
    assert "separation" in kinds(run(frame, *ORDINAL, "split=holdout"))


def test_a_dependent_term_is_left_out():
    ours = run(table().eval("c = a + b"), "model=robust", "split=none")
    expected = run(table(), "model=robust", "split=none").coefficients["estimate"]
    assert_allclose(ours.coefficients["estimate"], [*expected, np.nan], rtol=1e-6)
    assert "aliased" in kinds(ours)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model=mixed", "model.group=b"], "several rows"),
        (["model=mixed"], r"model\.group=COLUMN"),
        (["model=mixed", "model.group=group", "model.slopes=kind"], "model.slopes"),
        (["model=mixed", "model.group=group", "dataset.weight=b"], "no row weights"),
    ],
)
def test_settings_that_cannot_work_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        run(grouped(), *overrides)


def test_neither_other_models_nor_predictions_import_statsmodels(houses):
    folder = foldwise.run(None, [*houses, "model=mixed", "model.group=district"]).path
    code = (
        f"import foldwise, sys; foldwise.run(None, {houses}); "
        f"foldwise.load({str(folder)!r}).predict('houses.csv'); "
        "sys.exit('statsmodels' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_tuned_mixed_models_p_values_are_withheld():
    frame = table(120).assign(group=np.arange(120) % 12)
    search = "search=grid", "search.folds=2", "search.space.features.degree=[1,2]"
    done = run(frame, "model=mixed", "model.group=group", "split=none", *search)
    assert "no_tests_after_selection" in kinds(done) and done.coefficients["p_value"].isna().all()
