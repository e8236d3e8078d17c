"""The report's sections for classes and counts."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.metrics import auc, confusion_matrix

import foldwise
from foldwise.report.content.gain import gain_sentence
from foldwise.report.outline import outline
from foldwise.report.privacy import report_view
from foldwise.report.wording import percent
from tests.classes.examples import run, score, table
from tests.report.test_browser import EMPTY, open_folds, opened


def blocks(result, rows=True):
    return {block.title: block for block in outline(report_view(result, rows)).blocks}


def points(figure, layer=-1):
    return figure.content["layer"][layer]["data"]["values"][0]


def test_the_curves_and_mistakes_are_those_of_the_predictions():
    result = run(table(strength=1))
    found, predictions = blocks(result), result.predictions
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
    found = blocks(run(table(strength=1)), rows=False)
    assert "The most confident mistakes" not in found
    assert np.diff(points(found["Gains"])["x"]).min() * 400 > 4.99
    texts = points(found["Confusion matrix"], 1)["text"]
    assert {int(text.split()[0].removeprefix("<")) % 5 for text in texts} == {0}


def test_the_matrix_of_several_classes_and_the_bands_of_counts():
    result = run(table("three"))
    expected = confusion_matrix(result.predictions["actual"], result.predictions["predicted"])
    texts = points(blocks(result)["Confusion matrix"])["text"]
    assert list(map(int, texts)) == expected.ravel().tolist()
    frame = table("poisson")
    found = blocks(run(frame, "model=glm"))
    assert np.mean(points(found["Actual against expected by band"])["y"][10:]) == pytest.approx(
        frame["y"].mean()
    )
    assert {"Deviance residuals", "The worst predictions"} <= found.keys()


def test_the_reader_can_move_the_threshold(browser, tmp_path):
    settings = ["model.alpha=0.01", "decision.threshold=0.5", "decision.costs.false_negative=5"]
    result = foldwise.run("breast-cancer", [*settings, f"output.dir={tmp_path / 'run'}"])
    predictions = result.predictions
    with opened(browser, result, width=375) as tab:
        open_folds(tab)
        assert tab.evaluate(EMPTY) == []
        card = tab.locator("#confusion-matrix")
        for threshold in 0.3, 0.9:
            card.locator("input").fill(str(threshold))
            *texts, figures = card.locator(".mark-text.role-mark text").all_text_contents()
            called = predictions["p_malignant"] > threshold
            expected = confusion_matrix(predictions["actual"] == "malignant", called)
            assert [int(text.split()[0]) for text in texts] == expected.ravel().tolist()
            (_, alarms), (misses, hits) = expected
            cost = float(figures.split("cost ")[1].split()[0])
            assert cost == pytest.approx((alarms + 5 * misses) / len(called), rel=5e-3)
            assert f"precision {percent(hits / (hits + alarms))}" in figures


@pytest.mark.parametrize("rows", [True, False])
def test_timid_probabilities_have_a_steep_calibration_slope(rows):
    result = run(table(strength=1), "model=ridge", "model.alpha=400")
    found, predictions = blocks(result, rows), result.predictions
    slope, intercept = found["Calibration slope and intercept"].records
    terms = sm.add_constant(logit(predictions["p_yes"].to_numpy()))
    fit = sm.Logit((predictions["actual"] == "yes").to_numpy(), terms).fit(disp=0, cov_type="HC0")
    assert slope["value"] == pytest.approx(fit.params[1])
    assert [slope["95% from"], slope["95% to"]] == pytest.approx(fit.conf_int()[1], rel=0.05)
    assert slope["reading"] == "the probabilities are too timid"
    assert intercept["95% from"] < 0 < intercept["95% to"]
    band, curve = points(found["Calibration"], 0), points(found["Calibration"])
    assert (np.diff([band["low"], curve["y"], band["high"]], axis=0) >= 0).all()


def test_the_residuals_of_a_negative_binomial_are_its_own():
    frame = table("poisson")
    frame["y"] = np.random.default_rng(0).negative_binomial(1, 1 / (2 + frame["y"]))
    result = run(frame, "model=glm", "model.family=negative_binomial")
    family = sm.families.NegativeBinomial(
        alpha=result.table("fit").set_index("statistic")["value"]["alpha"]
    )
    expected = family.resid_dev(result.predictions["actual"], result.predictions["predicted"])
    figure = blocks(result)["Deviance residuals"]
    assert points(figure, 0)["y"] == pytest.approx(expected.tolist(), rel=1e-3)
    assert "the fitted negative binomial" in figure.caption


def test_the_calibration_of_several_classes_keeps_its_legend(made):
    import vl_convert

    [panel] = blocks(made("grades"))["Calibration"].panels
    assert "role-legend-label" in vl_convert.vegalite_to_svg(panel.spec)


def test_with_a_tuned_threshold_the_matrix_is_that_of_the_test_scores():
    result = run(table(strength=1), "decision.costs={false_negative:5}")
    found = blocks(result)
    _, alarms, misses, hits = (int(t.split()[0]) for t in points(found["Confusion matrix"])["text"])
    assert hits / (hits + alarms) == pytest.approx(score(result, "precision"))
    assert hits / (hits + misses) == pytest.approx(score(result, "recall"))
    assert "What if the threshold changed?" in found


def test_a_baseline_that_flags_every_row_is_not_said_to_win_on_recall():
    result = run(table(strength=2), "decision.costs={false_negative:10}")
    assert "though" not in gain_sentence(report_view(result, True))
