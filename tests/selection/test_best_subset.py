import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from foldwise import InputError
from foldwise.core.context import Context
from foldwise.tabular.design.reference import with_reference
from foldwise.tabular.design.subdesigns import term_positions
from foldwise.tabular.selection import best_subset
from foldwise.tabular.selection.gram import branching, splitting
from foldwise.tabular.selection.greedy_search import GreedyPath
from tests.selection.twins import awkward, by_subset, fit_scorer, plain, subsets_of

CRITERIA = ["bic", "aic", "cp", "adj_r2"]


@pytest.fixture
def short_rounds(monkeypatch):
    """Batches of three nodes, so that small problems are stopped and taken up again many times."""
    monkeypatch.setattr(branching, "_node_seconds", lambda root: branching._FIRST_SECONDS / 2.5)
    monkeypatch.setattr(branching, "_BATCH_SECONDS", branching._FIRST_SECONDS)


@pytest.fixture
def perspective_only(monkeypatch):
    """The perspective bound decides every feature, however few they are."""
    monkeypatch.setattr(branching, "_FEW_FEATURES", 0)
    monkeypatch.setattr(branching, "_FIRST_SECONDS", 0.003)
    monkeypatch.setattr(splitting, "_MANY_FEATURES", 0)


def with_text(frame, seed, columns=3):
    random = np.random.RandomState(seed)
    for number in range(columns):
        codes = random.randint(3 + number, size=len(frame))
        frame.insert(2 * number, f"t{number}", [f"level {code}" for code in codes])
        frame["y"] += 0.5 * random.standard_normal(9)[codes]
    return frame


@pytest.mark.parametrize("frame", [awkward(), with_text(plain(features=5), 1)])
def test_the_least_rss_of_each_size_and_number_of_terms(search, frame):
    found = search(frame, "selection=best_subset")
    table, rss = found.tables["subsets"], fit_scorer(frame, "rss")
    every = {subset: rss(subset) for subset in subsets_of(frame.columns[:-1])}
    assert_allclose(table["rss"], [every[subset] for subset in by_subset(table)])
    for size in range(frame.shape[1]):
        least = min(value for subset, value in every.items() if len(subset) == size)
        assert table["rss"][table["size"] == size].min() == pytest.approx(least)
    if "copy" not in frame:
        terms = {
            subset: len(term_positions(with_reference(found.design), subset)) for subset in every
        }
        for most in set(terms.values()):
            least = min(value for subset, value in every.items() if terms[subset] <= most)
            assert table["rss"][table["terms"] <= most].min() == pytest.approx(least)


@settings(max_examples=16)
@given(
    seed=st.integers(0, 999),
    criterion=st.sampled_from(CRITERIA),
    aliased=st.booleans(),
    every_size=st.booleans(),
    limits=st.sampled_from([[], ["max_size=4"], ["always=[x2,t0]"], ["always=x0", "max_size=3"]]),
)
def test_bounds_never_lose_the_best(
    search, short_rounds, seed, criterion, aliased, every_size, limits
):
    frame = with_text(awkward(80, seed) if aliased else plain(80, 9, seed), seed)
    if aliased:
        frame["merged"] = frame["t1"].replace("level 0", "level 3")
    shared = [f"selection.{setting}" for setting in [f"criterion={criterion}", *limits]]
    found = search(frame, "selection=best_subset", f"selection.every_size={every_size}", *shared)
    every = search(frame, "selection=exhaustive", *shared).tables["subsets"]
    table = found.tables["subsets"]
    assert table["score"][0] == pytest.approx(every["score"][0], rel=1e-9)
    assert table["size"][0] == every["size"][0]
    assert "proven the best" in found.summary["Search score"]
    if every_size:
        ours, theirs = (t.groupby("size")["rss"].min() for t in (table, every))
        assert (ours <= theirs * (1 + 1e-9)).all()


@pytest.fixture
def no_head_start(monkeypatch):
    """No greedy search finds the best, before the bounds or after them."""

    def standing(problem, direction, patience, context, start=None):
        start = problem.space.always if start is None else start
        score = problem.scores([start])[0]
        return GreedyPath(problem, start, score, [], start, score)

    for module in branching, best_subset:
        monkeypatch.setattr(module, "greedy_search", standing)


@settings(max_examples=20)
@given(
    seed=st.integers(0, 999),
    criterion=st.sampled_from(CRITERIA),
    kind=st.sampled_from(["numbers", "text", "aliased", "products"]),
    limit=st.sampled_from(["max_size=null", "max_size=4", "always=x2"]),
)
def test_the_perspective_bound_never_loses_the_best(
    search, perspective_only, no_head_start, seed, criterion, kind, limit
):
    frame = {
        "numbers": plain(30, 14, seed),
        "text": with_text(plain(60, 9, seed), seed),
        "aliased": with_text(awkward(60, seed), seed),
        "products": plain(60, 4, seed).eval("y = y + x0 * x1 / 2"),
    }[kind]
    shared = [f"selection.criterion={criterion}", f"selection.{limit}"]
    shared += ["features.degree=2"] if kind == "products" else []
    found = search(frame, "selection=best_subset", "selection.every_size=false", *shared)
    every = search(frame, "selection=exhaustive", *shared).tables["subsets"]
    assert found.tables["subsets"]["score"][0] == pytest.approx(every["score"][0], rel=1e-9)
    assert "proven the best" in found.summary["Search score"]


@pytest.mark.parametrize("seed", range(3))
def test_the_two_bounds_agree_where_subsets_are_too_many_to_list(search, no_head_start, seed):
    frame = with_text(plain(300, 32, seed), seed)
    frame["y"] += 5 * np.random.RandomState(seed + 1).standard_normal(300)
    best, sizes = (
        search(frame, "selection=best_subset", f"selection.every_size={every_size}")
        for every_size in (False, True)
    )
    assert best.chosen == sizes.chosen


def test_many_features_are_proven_in_the_same_way_on_any_number_of_cores(search, monkeypatch):
    monkeypatch.setattr(branching, "_FIRST_SECONDS", 0.002)
    frame, contexts = plain(400, 80), [Context(), Context(jobs=3)]
    frame["y"] += 3 * np.random.RandomState(1).standard_normal(400)
    settings = "selection=best_subset", "selection.every_size=false", "selection.time_limit=60"
    one, three = (search(frame, *settings, context=context) for context in contexts)
    assert not one.findings and contexts[0].work == contexts[1].work
    assert_frame_equal(one.tables["subsets"], three.tables["subsets"], check_exact=True)


def test_strong_features_among_many_useless_ones_take_few_nodes(search):
    random, context = np.random.RandomState(0), Context()
    frame = plain(1500, 150)
    frame["y"] = frame.iloc[:, :40] @ random.standard_normal(40) + random.standard_normal(1500)
    settings = "selection=best_subset", "selection.every_size=false", "selection.time_limit=30"
    assert not search(frame, *settings, context=context).findings
    assert context.work["nodes"] < 100_000


def test_a_time_limit_gives_the_best_so_far_and_replays_exactly(search, short_rounds):
    frame, context = plain(100, 16), Context()
    cut = search(frame, "selection=best_subset", "selection.time_limit=1e-9", context=context)
    assert "selection.time_limit" in cut.findings["not_proven"]
    assert "not proven" in cut.summary["Search score"]
    assert context.work == {"nodes": 3}
    tables = []
    for jobs, limit in (1, 1e-9), (3, 100):
        context = Context(jobs=jobs, replay={"nodes": 60})
        found = search(
            frame, "selection=best_subset", f"selection.time_limit={limit}", context=context
        )
        assert 60 <= context.work["nodes"] < 90
        tables.append(found.tables["subsets"])
    assert_frame_equal(*tables, check_exact=True)


def test_more_columns_than_rows_caps_the_size(search):
    frame = plain(10, 12)
    found = search(frame, "selection=best_subset")
    assert "capped at 5 features" in found.findings["size_capped"]
    assert found.chosen == search(frame, "selection=exhaustive", "selection.criterion=bic").chosen
    assert found.tables["subsets"]["score"][0] == pytest.approx(
        fit_scorer(frame, "bic")(found.chosen)
    )
    with pytest.raises(InputError, match="cp needs the error variance"):
        search(frame, "selection=best_subset", "selection.criterion=cp")


def test_sizes_that_cannot_all_be_scored_are_not_called_proven(search):
    found = search(plain(20, 60), "selection=best_subset", "selection.time_limit=0.01")
    assert "searched greedily" in found.findings["not_proven"]
    assert set(found.tables["subsets"]["size"]) == set(range(11))


def test_with_many_features_the_best_is_proven_even_if_the_sizes_are_not(search, monkeypatch):
    frame = plain(100, 16)
    whole = search(frame, "selection=best_subset")
    monkeypatch.setattr(best_subset, "_EASY_FEATURES", 10)
    monkeypatch.setattr(best_subset, "_SIZE_SECONDS", 2e-6)
    brief = search(frame, "selection=best_subset")
    assert brief.chosen == whole.chosen and not brief.findings
    assert whole.summary["Best of each size"] == "proven"
    assert "not proven" in brief.summary["Best of each size"]
    assert set(brief.tables["subsets"]["size"]) == set(range(17))


def nearly_a_sum(seed, distance, is_exact, features=5):
    """The last feature is x0 + x1, but for a trace of something that the target depends on."""
    random = np.random.default_rng(seed)
    X, hidden = random.normal(size=(60, features)), random.normal(size=60)
    hidden = X[:, 2] + X[:, 3] if is_exact else hidden
    frame = pd.DataFrame(X).add_prefix("x").assign(total=X[:, 0] + X[:, 1] + distance * hidden)
    return frame.assign(y=X[:, 0] + random.uniform(0, 2) * hidden + random.normal(size=60))


def least_bic(frame):
    """By a singular value decomposition of each subset, which never squares the condition."""
    rows, scores = len(frame), []
    for subset in subsets_of(frame.columns[:-1]):
        X = np.column_stack([np.ones(rows), frame[list(subset)]])
        slopes, _, rank, _ = np.linalg.lstsq(X, frame["y"], rcond=1e-13)
        rss = ((frame["y"] - X @ slopes) ** 2).sum()
        scores.append(rows * (np.log(2 * np.pi * rss / rows) + 1) + rank * np.log(rows))
    return min(scores)


@settings(max_examples=30)
@given(seed=st.integers(0, 999), digits=st.floats(3, 8), is_exact=st.booleans())
def test_a_column_that_is_nearly_a_sum_of_others_does_not_hide_the_best(
    search, no_head_start, seed, digits, is_exact
):
    frame = nearly_a_sum(seed, 10**-digits, is_exact)
    found = search(frame, "selection=best_subset")
    assert "proven the best" in found.summary["Search score"]
    assert found.tables["subsets"]["score"][0] == pytest.approx(least_bic(frame), abs=1e-4)


@pytest.mark.parametrize("is_exact", [False, True])
def test_a_search_that_rounding_may_mislead_is_not_called_proven(search, is_exact):
    found = search(nearly_a_sum(0, 1e-6, is_exact, features=22), "selection=best_subset")
    assert "not proven" in found.summary["Search score"]


@pytest.mark.parametrize("is_wide", [False, True])
def test_nor_is_it_for_classes_or_a_wide_table(search, is_wide):
    frame = nearly_a_sum(0, 1e-6, False, features=14 if is_wide else 5)
    frame = frame[:14] if is_wide else frame.assign(y=frame["y"] > 0)
    model = "model=ols" if is_wide else "model=logistic"
    found = search(frame, model, "selection=best_subset", "selection.max_size=3")
    assert "not proven" in found.summary["Search score"]
