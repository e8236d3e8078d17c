"""Findings, intervals and `init` for classes and counts."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from tests.classes.examples import kinds, run, score, table

LEAKS = {
    "a label": lambda left, random: np.where(
        left, random.choice(["moved", "price"], 400), "none given"
    ),
    "an amount": lambda left, random: left * random.uniform(1, 90, 400).round(),
    "a score": lambda left, random: (3 - left - random.uniform(0, 0.9, 400)).round(1),
    "a gap": lambda left, random: np.where(left, random.normal(size=400), np.nan),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_column_that_gives_the_class_away_is_found_despite_a_typo(leak):
    frame = table()
    left = (frame["y"] == "yes").to_numpy(copy=True)
    left[5] = not left[5]
    frame["later"] = LEAKS[leak](left, np.random.default_rng(0))
    [message] = run(frame, "split=none").findings.query("kind == 'leak'")["message"]
    assert "can be read from later," in message


def test_a_code_for_several_classes_is_a_leak_but_an_easy_class_is_not():
    iris = datasets.load_iris(as_frame=True)
    frame = iris.data.assign(y=iris.target_names[iris.target])
    assert "leak" not in kinds(run(frame, "model=mean"))
    assert "leak" in kinds(run(frame.assign(code=iris.target * 7 % 3), "model=mean"))
    tumours = datasets.load_breast_cancer(as_frame=True).frame.rename(columns={"target": "y"})
    assert "leak" not in kinds(run(tumours, "model=mean"))
    assert not kinds(run(table(strength=1)))


def test_twins_are_found():
    frame = table()
    assert "twins" in kinds(run(pd.concat([frame, frame[:60]], ignore_index=True)))
    repeated = frame[:100].loc[np.arange(400) // 4].reset_index(names="patient")
    repeated["a"] += frame["b"] / 100
    result = run(repeated, "dataset.id=patient")
    assert "share their 'patient'" in result.findings.query("kind == 'twins'")["message"].item()


def test_the_baseline_puts_the_rows_in_no_order_even_when_one_is_left_out():
    frame = table(rows=40)
    result = run(frame.drop(columns="kind"), "split=loo")
    assert score(result, "auc", "baseline") == 0.5
    assert score(result, "average_precision", "baseline") == pytest.approx(
        (frame["y"] == "yes").mean()
    )


@pytest.mark.parametrize("outcome", ["rate", "negative_binomial"])
def test_intervals_for_counts_hold_their_level_and_are_never_negative(outcome):
    settings = ["dataset.exposure=years"] if outcome == "rate" else []
    new = run(table(outcome, 3000), "model=glm", *settings).predict(table(outcome, 5000, seed=1))
    is_held = new["y"].between(new["lower"], new["upper"])
    assert is_held.groupby(pd.qcut(new["predicted"], 4)).mean().between(0.92, 0.99).all()
    assert new["lower"].min() >= 0


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        ("two", ["model: logistic", 'positive: "yes"']),
        ("three", ["model: logistic", "3 classes: bus, car, train"]),
        ("negative_binomial", ["model: glm", "family: negative_binomial"]),
        ("rate", ["model: glm", "family: poisson", "\n  exposure: exposure"]),
    ],
)
def test_init_recognises_classes_and_suggests_a_family(cli, outcome, expected):
    table(outcome).rename(columns={"years": "exposure"}).to_csv("t.csv", index=False)
    out = cli("init", "t.csv", "--target", "y").out
    assert all(text in out for text in expected)
    assert cli("run", "t.yaml", "model=mean", "output.report=false").status == 0


def test_init_mends_a_class_with_two_spellings(cli):
    frame = table()
    frame.loc[:20, "y"] = frame["y"][:21].str.upper()
    frame.to_csv("t.csv", index=False)
    assert cli("init", "t.csv", "--target", "y").status == 0
    assert "the positive class is yes" in cli("run", "t.yaml", "model=logistic", "-v").out
