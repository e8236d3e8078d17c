"""A target's labels mean the same in the training file, the test file and new rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import foldwise
from foldwise.core.errors import InputError
from foldwise.data.outcomes import find_classes
from foldwise.data.values.class_labels import ClassLabels
from foldwise.report.content.overview import first_screen
from foldwise.report.view import FolderView
from foldwise.store.folder import Folder
from foldwise.targets.base import TargetRequest
from foldwise.targets.classes import Classes


def csv(*labels):
    return "x,y\n" + "".join(f"{row},{label}\n" for row, label in enumerate(labels))


def kinds(data):
    return [finding.kind for finding in data.output.findings]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Yes Yes yes Y No No no. N", "Yes Yes Yes Yes No No No No"),
        ("1 1 Yes 0 0 No", "Yes Yes Yes No No No"),
        (">50K >50K >50K. <=50K", ">50K >50K >50K <=50K"),
        ("TRUE FALSE NA ? None", "TRUE FALSE"),
        ("no-pain no-pain No_Pain pain", "no-pain no-pain no-pain pain"),
        ("None Mild Severe", "None Mild Severe"),
        ("- + ++ NA", "- + ++"),
        ("x - x", "x - x"),
        ("A+ A- B+", "A+ A- B+"),
        ("No No no Maybe", "No No No Maybe"),
        ("T N Y C", "T N Y C"),
    ],
)
def test_spellings_are_merged_and_marks_of_a_gap_are_dropped(load, written, expected):
    data = load(csv(*written.split()), target="y")
    assert data.frame["y"].tolist() == expected.split()
    assert bool({"merged_labels", "missing_labels"} & {*kinds(data)}) == (written != expected)


def test_labels_can_be_kept_as_written(load):
    content = csv("Co", "CO", "NA", "EU")
    data = load(content, target="y", merge_labels=False, not_missing=["NA"])
    assert data.frame["y"].tolist() == ["Co", "CO", "NA", "EU"] and not kinds(data)
    for usual, other in ("A", "a"), ("AA", "Aa"), ("AABB", "AaBb"):
        with pytest.raises(InputError, match=f"both '{other}' and '{usual}'.*merge_lab.*replace"):
            load(csv(usual, usual, other, "C"), target="y")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text("aAyYnN01?._- ", min_size=1, max_size=3).filter(str.strip), min_size=1))
def test_every_training_label_is_a_class_or_a_gap_whatever_the_row_order(labels):
    learnt = ClassLabels.learn(pd.Series(labels).value_counts().to_dict(), (), True)
    assert {learnt.resolve(label) for label in labels} - {None} == set(learnt.classes)
    assert ClassLabels.learn(pd.Series(labels[::-1]).value_counts().to_dict(), (), True) == learnt


def test_the_test_file_and_new_rows_take_the_training_spellings(load, load_for):
    Path("test.csv").write_text(csv("no.", "Y", "NA"))
    data = load(csv("No", "Yes"), target="y", test_path="test.csv")
    assert data.frame["y"][data.held_out].tolist() == ["No", "Yes"]
    read = load_for(csv("No", "Yes"), target="y")
    assert read(csv(1, 0)).frame["y"].tolist() == ["Yes", "No"]
    assert read(pd.DataFrame({"x": [1], "y": [True]})).frame["y"].tolist() == ["Yes"]


@pytest.mark.parametrize(("known", "other"), [(("large", "small"), "larg"), ((1, 2), 3)])
def test_a_class_that_only_the_test_file_has_stops_the_run(load, known, other):
    Path("test.csv").write_text(csv(*known, other))
    with pytest.raises(InputError, match=f"is '{other}' in 1 test row.*replace"):
        find_classes(load(csv(*known), target="y", test_path="test.csv"))
    rule = f"- replace: {{columns: [y], old: [{other}]}}"
    assert len(find_classes(load(csv(*known), rule, target="y", test_path="test.csv")).counts) == 2


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("positive", "negative"), ("tested_positive", "tested_negative"), ("rust", "no rust"),
        ("Y", "N"), ("t", "f"), (1, 0), (1, -1), (">50K", "<=50K"), ("+", "-"), ("HIV+", "HIV-"),
        ("recurrence-events", "no-recurrence-events"), ("smoker", "nonsmoker"),
        ("Present", "Absent"), ("insured", "uninsured"), ("Sick", "No disease"),
    ],
)  # fmt: skip
def test_the_positive_class_follows_the_labels_however_common_it_is(load, positive, negative):
    for labels in (positive, positive, negative), (positive, negative, negative):
        found = find_classes(load(csv(*labels), target="y"))
        assert list(found.counts) == [negative, positive] and not found.positive_is_guess


def test_a_ticked_target_gets_the_rule_that_fills_its_blanks(load):
    content = csv("x", "", "", "x", "")
    with pytest.raises(InputError, match="blank in 3 other rows") as error:
        load(content, target="y")
    assert error.value.fixes[0].overrides == ("cleaning.rules+=[{fill:{columns:[y],value:no}}]",)
    data = load(content, "- fill: {columns: [y], value: no}", target="y")
    assert find_classes(data) == ({"no": 3, "x": 2}, False)


def fitted(labels, **overrides):
    x = np.random.default_rng(0).normal(size=60)
    frame = pd.DataFrame({"x": x, "y": labels.take((x + np.sin(np.arange(60)) > 0.4).astype(int))})
    overrides |= {"dataset.target": "y", "output.report": False, "split.folds": 2}
    return frame, foldwise.run(overrides=overrides, data=frame)


@pytest.mark.parametrize(
    "labels", [pd.array([False, True]), pd.Categorical([3, 7]), pd.array(["0", "1"])], ids=str
)
def test_predictions_have_the_type_of_the_target(labels):
    frame, run = fitted(labels)
    predicted = run.predict(frame)
    assert {(type(v), v) for v in predicted["predicted"].tolist()} == {
        (type(v), v) for v in frame["y"].tolist()
    }
    assert predicted.attrs["accuracy"] == np.mean(predicted["predicted"].tolist() == frame["y"])
    assert run.estimator().classes_.tolist() == labels.tolist()


def test_text_that_is_numbers_has_their_order_and_a_rule_decides_the_type(load):
    frame = pd.DataFrame({"y": ["10", "9", "2"] * 2})
    request = TargetRequest(data=load(frame, target="y"))
    assert Classes.from_data(request).class_order == ["2", "9", "10"]
    rules = "- replace: {columns: [y], old: [9, 10], new: 1}"
    assert Classes.from_data(TargetRequest(data=load(frame, rules, target="y"))).values == (2, 1)


def test_a_guessed_positive_class_is_stored_and_shown_until_it_is_stated():
    for overrides, is_guess in ({}, True), ({"dataset.positive": "DOG"}, False):
        frame, run = fitted(pd.array(["cat", "dog"]), **overrides)
        view = FolderView(Folder(run.path))
        stored = json.loads((run.path / "manifest.json").read_text())["target"]
        assert stored["values"] == ["cat", "dog"] and stored["positive_is_guess"] is is_guess
        assert view.has_finding("guessed_positive") is is_guess
        assert any(one.topic == "Positive class" for one in first_screen(view).answers) is is_guess
    predicted = run.predict(frame[:3].assign(y=["Cat.", "cow", "NA"]))
    assert predicted.attrs["rows"] == 1
    assert predicted["note"].str.contains("y=cow is not one").tolist() == [False, True, False]


@pytest.mark.parametrize("setting", ["dataset.target_kind=classes", "model=logistic", "seed=1"])
def test_codes_keep_their_leading_zeros(load, setting):
    Path("d.csv").write_text(csv(*["00", "01", "09"] * 12))
    Path("test.csv").write_text(csv(0, 1, 1, 0))
    overrides = ["dataset.path=d.csv", "dataset.target=y", setting]
    overrides += ["cleaning.rules=[{keep: y < 9}]", "dataset.test_path=test.csv"]
    run = foldwise.run(None, [*overrides, "output.report=false"])
    assert run.predictions["actual"].tolist() == ["00", "01", "01", "00"]
    assert not {"merged_labels", "guessed_positive"} & {*run.findings["kind"]}
    predicted = run.predict(Path("test.csv"))
    assert {*predicted["predicted"]} <= {"00", "01"} and "p_01" in predicted
    assert predicted.attrs["rows"] == 4
    assert load(csv("01", "02"), target="y").frame["y"].tolist() == [1, 2]
