import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import foldwise
from foldwise.tabular.design import matrices
from foldwise.tabular.features import encoder
from foldwise.tabular.linear.least_squares import least_squares
from foldwise.tabular.linear.moments import Moments
from foldwise.tabular.task import TabularTask
from tests.tabular.samples import correlated, design, run, statistics, table

NIST = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10, "Longley": 1}
NIST |= {f"Wampler{number}": 5 for number in range(1, 6)}


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values_through_the_command_line(name, shared, cli):
    path = shared / "nist" / f"{name}.dat"
    text = path.read_text()
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)\s+(\S+)", text, re.MULTILINE), float)
    columns = "[y,x1,x2,x3,x4,x5,x6]" if name == "Longley" else "[y,x]"
    result = cli(
        *("run", f"dataset.path={path}", "dataset.skip=60", "dataset.header=false"),
        *(f"dataset.columns={columns}", "dataset.target=y", f"features.degree={NIST[name]}"),
        *(f"model.intercept={'NoInt' not in name}", "split=none", "output.dir=run"),
        *("output.report=false", "model.errors=classic"),
    )
    assert result.status == 0, result.err
    done = foldwise.load("run")
    is_extended = np.finfo(np.longdouble).eps < np.finfo(float).eps
    assert_allclose(done.coefficients["estimate"], certified[:, 0], 1e-7 if is_extended else 1e-6)
    assert_allclose(done.coefficients["std_error"].fillna(0), certified[:, 1], 1e-6, 1e-8)
    r2 = statistics(done)["r2_uncentred" if "NoInt" in name else "r2"]
    assert_allclose(r2, float(re.findall(r"R-Squared\s+(\S+)", text)[0]), rtol=1e-8)


@given(
    st.integers(0, 10_000),
    st.integers(3, 40),
    st.integers(1, 12),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_later_dependent_terms_are_dropped(seed, rows, count, intercept, weighted, is_sparse):
    random = np.random.default_rng(seed)
    X = random.integers(-3, 4, (rows, count)).astype(float)
    for column in np.flatnonzero(random.random(count) < 0.3):
        X[:, column] = X[:, :column] @ random.integers(-1, 2, column) + random.integers(2)
    y, weights = random.normal(size=rows), random.uniform(0.2, 5, rows) if weighted else None
    solution = least_squares(design(X, y, weights, is_sparse), intercept)

    full = np.column_stack([np.full(rows, float(intercept)), X])
    ranks = [np.linalg.matrix_rank(full[:, : end + 1]) for end in range(count + 1)]
    assert list(solution.factor.kept) == list(np.diff(ranks) > 0)
    root = np.sqrt(np.ones(rows) if weights is None else weights)
    shortest = np.linalg.pinv(full * root[:, None], 1e-11) @ (y * root)
    assert_allclose(full @ solution.coefficients, full @ shortest, atol=1e-8)
    assert_allclose(solution.shortest(solution.coefficients), shortest, atol=1e-7)


@pytest.mark.parametrize("gap", [1e-3, 1e-5, 1e-7, 1e-9])
def test_a_nearly_dependent_term_is_kept_and_solved(gap):
    X = np.random.default_rng(0).normal(size=(30_000, 5))
    X[:, 2] = X[:, 0] + gap * X[:, 2]
    X[:, 3] = X[:, 0] - X[:, 1]
    truth = np.array([1, 2, 3, 4, 0, 5.0])
    solution = least_squares(design(X, truth[0] + X @ truth[1:]))
    assert list(solution.factor.kept) == [True, True, True, False, True]
    assert_allclose(solution.coefficients, truth, atol=1e-14 / gap)


def test_a_large_offset_costs_no_digits():
    X, y = correlated(200, 4, 0)
    X = np.round(X * 1024) / 1024
    near, far = (least_squares(design(X + offset, y)).coefficients for offset in (0, 2.0**27))
    assert_allclose(far[1:], near[1:], rtol=1e-7)


@pytest.mark.parametrize("levels", [4, 60])
def test_long_designs_give_what_short_ones_do(levels, monkeypatch):
    """With few levels a long design is streamed, and with many it is sparse."""
    frame = table(3000)
    frame["kind"] = [f"k{row % levels}" for row in range(3000)]
    frame["w"] = np.linspace(1, 2, 3000)
    usual = run(frame, "dataset.weight=w", "model.errors=hc3")
    monkeypatch.setattr(encoder, "_LARGE_CELLS", 100)
    monkeypatch.setattr(matrices, "_STREAMED_CELLS", 100)
    long = run(frame, "dataset.weight=w", "model.errors=hc3")
    for name in "coefficients", "fit", "influence", "joint_tests", "predictions":
        tables = (one.table(name).select_dtypes("number") for one in (long, usual))
        assert_allclose(*tables, rtol=1e-7, atol=1e-10, err_msg=name)


@pytest.mark.parametrize(("outlier", "subtracted"), [(1.0, 5), (1e9, 4)])
def test_a_long_fold_subtracts_its_test_rows_unless_that_loses_digits(
    outlier, subtracted, monkeypatch
):
    frame = table(3000).assign(still=0.1, far=lambda rows: rows["a"] ** 2 + 1e6)
    frame.loc[7, "b"] = outlier
    usual, results, original = run(frame), [], Moments.without
    monkeypatch.setattr(encoder, "_LARGE_CELLS", 100)
    monkeypatch.setattr(
        Moments, "without", lambda *pair: results.append(original(*pair)) or results[-1]
    )
    long = run(frame, "jobs=1")
    assert_allclose(long.predictions["predicted"], usual.predictions["predicted"], rtol=1e-7)
    assert sum(result is not None for result in results) == subtracted


@pytest.mark.parametrize(
    ("overrides", "closed"),
    [
        ([], True),
        (["model=mean"], True),
        (["model.intercept=false"], True),
        (["features.target_transform=log"], False),
        (
            [
                "dataset.weight=w",
                "features.target_transform=log",
                "features.target_estimate=median",
            ],
            True,
        ),
        (["features.degree=2", "features.scale=standard", "model.aliased=min_norm"], True),
        (["features.scale=standard", "model.intercept=false"], False),
        (["features.drop=[]"], False),
        (["features.drop=[]", "features.impute=zero"], True),
        (["selection=pvalue"], False),
    ],
)
def test_leave_one_out_takes_the_closed_form_only_where_it_is_exact(overrides, closed, monkeypatch):
    frame = table(40).assign(w=np.linspace(1, 3, 40), gaps=[np.nan, *np.sin(np.arange(39))])
    frame.loc[[3, 7], "kind"] = ["alone and first", "z"]
    settings = "split=loo", "features.drop=gaps", *overrides
    shortcut, used = TabularTask.leave_one_out, []

    def watched(*arguments):
        used.append(shortcut(*arguments))
        return used[-1]

    monkeypatch.setattr(TabularTask, "leave_one_out", watched)
    quick = run(frame, *settings).predictions
    assert (used[0] is not None) == closed
    monkeypatch.setattr(TabularTask, "leave_one_out", lambda *_: None)
    assert_allclose(quick, run(frame, *settings).predictions, rtol=1e-9)
