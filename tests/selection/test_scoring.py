"""A model brings the scoring of its subsets, and one that brings none is refitted."""

import ast
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import foldwise
from foldwise.core.context import Context
from foldwise.tabular.models.base import FittedLinear, FittedModel, TabularModel
from foldwise.tabular.models.ols import Ols
from foldwise.tabular.selection.base import Selection
from foldwise.tabular.selection.best_subset import BestSubset
from foldwise.tabular.selection.criteria import ScoreFormula
from foldwise.tabular.selection.greedy import Forward
from foldwise.tabular.selection.problem import SubsetProblem
from foldwise.tabular.selection.pvalue import PValue
from foldwise.tabular.selection.scoring import SubsetScoring
from foldwise.task import Model

PACKAGE = Path(foldwise.__file__).parent
MODEL_FOLDERS = "tabular/models", "ratings/models", "ratings/rankers"


class PlainLeastSquares(TabularModel):
    """Least squares as an outsider would write it, with nothing but `fit`."""

    def fit(self, design, context):
        X = np.column_stack([np.ones(len(design.y)), design.X])
        return FittedLinear(np.linalg.lstsq(X, design.y)[0])


@dataclass(frozen=True)
class DistanceScorer:
    """A subset's error is the number of features by which it differs from the second and last."""

    subset_seconds = 1e-3

    def errors(self, subsets):
        return np.array([len({1, 3} ^ {*s}) for s in subsets], float), np.zeros(len(subsets), int)

    def moves(self, subset, moves, context):
        return self.errors([{*subset} ^ {*move} for move in moves])


class DistanceScoring(SubsetScoring):
    criteria = ("cv", "bic")

    def problem(self, request):
        formula, scorer = ScoreFormula(np.empty(0), np.empty(0), False, 0, 0), DistanceScorer()
        return SubsetProblem(
            request.design, request.space, request.criterion, formula, scorer, scorer
        )


class WithOwnScoring(PlainLeastSquares):
    def subset_scoring(self, target):
        return DistanceScoring(self, has_fast_cv=True)


@pytest.fixture(scope="module")
def design(search):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(60, 4)), columns=list("abcd"))
    frame["y"] = 3 * frame["a"] - 2 * frame["c"] + random.normal(size=60)
    return search(frame, "selection=forward").design


SEARCHES = ["forward", "backward", "stepwise", "exhaustive", "best_subset"]


@pytest.mark.parametrize("name", [*SEARCHES, "pvalue"])
def test_a_model_without_scoring_is_refitted_and_agrees_with_the_gram_matrices(design, name):
    selection, table = Selection.named(name)(), "term_tests" if name == "pvalue" else "subsets"
    ours, theirs = (selection.select(design, m, Context()) for m in (Ols(), PlainLeastSquares()))
    assert {0, 2} <= {*theirs.positions} == {*ours.positions}
    column = "p_value" if name == "pvalue" else "score"
    assert_allclose(theirs.output.tables[table][column], ours.output.tables[table][column])


@pytest.mark.parametrize("name", SEARCHES)
def test_every_search_uses_the_scoring_that_a_model_brings(design, name):
    selection, model = Selection.named(name)(), WithOwnScoring()
    assert "refitted" not in selection.plan(design, model, 1, Context())["Subsets"]
    assert selection.select(design, model, Context()).positions.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        (Forward(criterion="aic"), "cannot score subsets of this target by aic"),
        (BestSubset(criterion="cp"), "cannot score subsets of this target by cp"),
        (PValue(), "needs significance tests"),
    ],
)
def test_what_a_scoring_lacks_is_refused(design, selection, message, monkeypatch):
    monkeypatch.setattr(WithOwnScoring, "name", "own", raising=False)
    with pytest.raises(foldwise.InputError, match=message):
        selection.select(design, WithOwnScoring(), Context())


def descendants(base):
    return {c for child in base.__subclasses__() for c in (child, *descendants(child))}


def classes_tested(source):
    """The names that a module passes to isinstance or issubclass, or matches in a `case`."""
    for node in ast.walk(ast.parse(source)):
        is_test = isinstance(node, ast.Call) and ast.unparse(node.func) in (
            "isinstance",
            "issubclass",
        )
        if is_test or isinstance(node, ast.MatchClass):
            for part in ast.walk(node.args[1] if is_test else node.cls):
                yield getattr(part, "id", None) or getattr(part, "attr", None)


def test_no_code_outside_the_models_tests_the_class_of_a_model():
    Model.options(), FittedModel.options()  # These import every model.
    # Each task's own base class is a direct child of Model, and may be tested.
    bases = [FittedModel, *Model.__subclasses__()]
    models = {model.__name__ for base in bases for model in descendants(base)}
    assert {"Ols", "Ridge", "FittedLinear"} <= models & {
        *classes_tested("isinstance(m, Ols | ridge.Ridge); issubclass(c, (FittedLinear,))")
    }
    found = {
        (name, tested)
        for path in PACKAGE.rglob("*.py")
        if not (name := path.relative_to(PACKAGE).as_posix()).startswith(MODEL_FOLDERS)
        for tested in models.intersection(classes_tested(path.read_bytes()))
    }
    assert not found
