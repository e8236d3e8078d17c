"""The report's sections for classes and counts."""

import numpy as np
import pytest
from sklearn.metrics import auc, confusion_matrix

import foldwise
from foldwise.report.privacy import report_view
from foldwise.report.sections import amounts, classes
from tests.classes.examples import run, score, table
from tests.report.test_browser import EMPTY, open_folds, opened


def blocks(section, result, rows=True):
    return {block.title: block for block in section.blocks(report_view(result, rows))}


def points(figure, layer=-1):
    return figure.content["layer"][layer]["data"]["values"][0]


def test_the_curves_and_mistakes_are_those_of_the_predictions():
    result = run(table(strength=1))
    found, predictions = blocks(classes.section, result), result.predictions
    roc = points(found["ROC curve"])
    assert auc(roc["x"], roc["y"]) == pytest.approx(score(result, "auc"), abs=1e-3)
    bands = points(found["Calibration"])
    means = [predictions["p_yes"].mean(), (predictions["actual"] == "yes").mean()]
    assert [np.mean(bands["x"]), np.mean(bands["y"])] == pytest.approx(means, abs=1e-4)
    misses = (predictions["p_yes"] - (predictions["actual"] == "yes")).abs()
    assert (
        found["The most confident mistakes"].records[0]["row"]
        == predictions["row"][misses.idxmax()]
    )


def test_without_rows_no_step_of_a_curve_or_of_the_threshold_is_under_five_rows():
    found = blocks(classes.section, run(table(strength=1)), rows=False)
    assert "The most confident mistakes" not in found
    assert np.diff(points(found["Gains"])["x"]).min() * 400 > 4.99
    texts = points(found["Confusion matrix"])["text"]
    assert {int(text.split()[0].removeprefix("<")) % 5 for text in texts} == {0}


def test_the_matrix_of_several_classes_and_the_bands_of_counts():
    result = run(table("three"))
    expected = confusion_matrix(result.predictions["actual"], result.predictions["predicted"])
    texts = points(blocks(classes.section, result)["Confusion matrix"])["text"]
    assert list(map(int, texts)) == expected.ravel().tolist()
    frame = table("poisson")
    found = blocks(amounts.section, run(frame, "model=glm"))
    assert np.mean(points(found["Actual against expected by band"])["y"][10:]) == pytest.approx(
        frame["y"].mean()
    )
    assert {"Deviance residuals", "The worst predictions"} <= found.keys()


def test_the_reader_can_move_the_threshold(browser, tmp_path):
    result = foldwise.run("breast-cancer", ["model.alpha=0.01", f"output.dir={tmp_path / 'run'}"])
    predictions = result.predictions
    with opened(browser, result, width=375) as tab:
        open_folds(tab)
        assert tab.evaluate(EMPTY) == []
        card = tab.locator("#confusion-matrix")
        for threshold in 0.3, 0.9:
            card.locator("input").fill(str(threshold))
            texts = card.locator(".mark-text.role-mark text").all_text_contents()
            called = predictions["p_malignant"] > threshold
            expected = confusion_matrix(predictions["actual"] == "malignant", called)
            assert [int(text.split()[0]) for text in texts] == expected.ravel().tolist()
