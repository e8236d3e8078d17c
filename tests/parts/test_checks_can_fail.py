"""Each contract check catches the fault that it is for, and a sound part passes them all."""

import sys
from dataclasses import dataclass
from importlib import import_module
from itertools import count

import numpy as np
import pytest

from foldwise import parts
from foldwise.testing import ContractError, check_part, checks_for, suite

CALLS = count()


def model(fit=None, predict=None, stored=None, **attributes):
    """The weighted mean, with any fault that is given."""

    @dataclass(frozen=True)
    class Fitted(parts.FittedModel):
        name = "own"
        value: float

        def predict(self, X):
            return np.full(X.shape[0], self.value) + (predict(X) if predict else 0)

        def state(self):
            return super().state() | (stored or {})

    def fitted(self, design, context):
        return Fitted(fit(self, design) if fit else np.average(design.y, weights=design.weights))

    return part(parts.TabularModel, fit=fitted, **attributes)


def part(base, **attributes):
    return type("Own", (base,), {"name": "own", "__module__": __name__, **attributes})


def metric(**attributes):
    sound = {"label": "Own", "meaning": "a test", "influence": lambda _, p: p.squared_errors}
    return part(parts.Metric, **sound | attributes)


def split(
    test=lambda rows: rows[::2], inner=lambda rows, n: parts.k_folds(rows, n, 0), write=False
):
    def folds_of(self, data, seed):
        if write:
            data.frame["b"] = 0.0
        rows = parts.all_rows(data)
        return parts.Folding([parts.Fold(test(rows), rows)], inner)

    return part(parts.Split, folds_of=folds_of)


def section(draw, table="predictions"):
    own = parts.Section("Own", position=99)
    own.aggregate(table)(lambda run: (parts.Code(title, "", text) for title, text in draw(run)))
    return own


def only_first(self, design):
    if self.size > 1:
        raise parts.FitError("Too large.")
    return 1.0


def unsearchable():
    space = {"size": [1, 2]}
    return model(only_first, __annotations__={"size": int}, size=1, default_space=space)


def whole_table_mean_of_test_rows(_, design):
    return design.origin.frame["y"].iloc[3::8].mean()


def centred_on_the_batch():
    def apply(self, frame, context):
        return parts.RuleEffect({"b": frame["b"] - frame["b"].mean()})

    return part(parts.Rule, apply=apply)


def step_that_writes():
    @dataclass(frozen=True)
    class Halve(parts.Transform):
        name = "own"

        def apply(self, values):
            values /= 2
            return values

    return part(parts.FeatureStep, position=15, fit=lambda *_: [Halve("b")],
                __annotations__={"halve": bool}, halve=True)  # fmt: skip


def random_selection():
    return part(parts.Selection, select=lambda *_: parts.Selected(np.array([next(CALLS) % 2])))


def in_place(_, predictions):
    predictions.columns["predicted"] += 1
    return predictions.errors


def each_group(function):
    return lambda _, p: np.array([function(p.errors[rows]) for rows in p.groups])


FAULTS = [
    ("inputs_are_untouched", lambda: model(lambda _, design: design.y.sort() or 1.0)),
    ("inputs_are_untouched", lambda: model(predict=lambda X: X.fill(0) or 0)),
    ("inputs_are_untouched", step_that_writes),
    ("inputs_are_untouched", lambda: metric(influence=in_place)),
    ("inputs_are_untouched", lambda: split(write=True)),
    ("same_seed_gives_same_result", lambda: model(lambda *_: float(next(CALLS)))),
    ("same_seed_gives_same_result", random_selection),
    ("same_seed_gives_same_result", lambda: split(lambda rows: rows[next(CALLS) % 2 :: 2])),
    ("nothing_is_learnt_from_test_targets", lambda: model(whole_table_mean_of_test_rows)),
    ("stored_model_predicts_the_same", lambda: model(stored={"value": 0.0})),
    ("stored_model_predicts_the_same", centred_on_the_batch),
    ("rows_are_predicted_independently", lambda: model(predict=lambda X: X.mean())),
    ("weights_are_used_or_refused", lambda: model(lambda _, design: design.y.mean())),
    (
        "sparse_designs_are_accepted",
        lambda: model(predict=lambda X: 0 if isinstance(X, np.ndarray) else np.nan),
    ),
    ("default_space_can_be_searched", unsearchable),
    ("metric_is_described", lambda: metric(meaning="")),
    (
        "folds_are_scored_separately",
        lambda: metric(influence=lambda _, p: p.errors / p.errors.std()),
    ),
    ("a_weight_counts_as_repeated_rows", lambda: metric(scores=each_group(np.mean))),
    ("influence_matches_the_score", lambda: metric(scores=lambda _, p: p.mean_squared_error**0.5)),
    ("folds_divide_their_rows", lambda: split(lambda rows: rows[::-2])),
    ("folds_divide_their_rows", lambda: split(lambda rows: rows)),
    (
        "inner_folds_avoid_the_test_rows",
        lambda: split(inner=lambda rows, n: parts.k_folds(np.arange(160), n, 0)),
    ),
    ("something_is_drawn", lambda: section(lambda run: [("A", "")], "no_such_table")),
    ("something_is_drawn", lambda: section(lambda run: [("A", ""), ("A", "")])),
    ("same_folder_gives_same_blocks", lambda: section(lambda run: [("A", str(next(CALLS)))])),
    (
        "rows_can_be_withheld",
        lambda: section(lambda run: [("A", str(run.arrays("predictions", "actual")[0].tolist()))]),
    ),
]


@pytest.mark.parametrize(("name", "make"), FAULTS)
def test_a_fault_fails_its_check(name, make):
    [check] = [check for check in checks_for(make()) if check.name.endswith(name)]
    with pytest.raises(ContractError):
        check()


def test_a_target_that_cannot_be_stored_fails_its_check(monkeypatch):
    monkeypatch.setattr(parts.Target, "restore", classmethod(lambda *_: parts.Number()))
    with pytest.raises(ContractError, match="stored and restored"):
        checks_for(parts.Classes)[0]()


def test_every_check_has_a_fault_above():
    checks = [*suite._SECTION_CHECKS, *(check for own in suite._CHECKS.values() for check in own)]
    assert {check.__name__ for check in checks} == {*dict(FAULTS), "target_is_consistent"}


@pytest.mark.parametrize("make", [model, metric, split, lambda: section(lambda run: [("A", "")])])
def test_the_same_parts_pass_without_their_faults(make):
    check_part(make())


def test_all_the_failures_are_listed():
    with pytest.raises(ContractError, match=r"(?s)own-number-metric_is_described.*own-number-a_w"):
        check_part(metric(label="", scores=each_group(np.mean)))


def test_what_is_not_a_part_is_refused():
    with pytest.raises(parts.InputError, match="dict cannot be checked"):
        check_part({})


def test_a_part_is_watched_even_if_the_run_imports_its_module_afresh(monkeypatch, tmp_path):
    (tmp_path / "just_edited.py").write_text(
        "from foldwise import parts\n"
        "class Sorting(parts.Selection):\n"
        "    name = 'sorting'\n"
        "    def select(self, design, model, context):\n"
        "        design.y.sort()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ContractError, match=r"Sorting\.select changed its arguments"):
        checks_for(import_module("just_edited").Sorting)[0]()
    del sys.modules["just_edited"]
