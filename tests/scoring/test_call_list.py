import re

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("small_batches")


def test_the_highest_rows_come_with_their_reasons(risk, loans, cli):
    (rows := loans(800)).to_csv("new.csv", index=False)
    result = cli("predict", risk.path, "new.csv", "--top", 7, "-o", "calls.csv")
    assert "Wrote 7 rows, the highest of 800, to calls.csv." in result.out
    calls, expected = pd.read_csv("calls.csv"), risk.predict(rows)["p_yes"].nlargest(7)
    assert calls["row"].tolist() == (expected.index + 1).tolist()
    np.testing.assert_allclose(calls["p_yes"], expected)

    parts = risk.contributions(rows.loc[expected.index[:1]]).set_index("feature")["contribution"]
    [(name, value, amount), *_] = re.findall(r"(\w+) = (\S+) \((\S+)\)", calls["reasons"][0])
    assert (name, float(value)) == ("income", calls["income"][0])
    assert float(amount) == pytest.approx(parts["income"], rel=0.01)


def test_ties_go_to_the_earlier_row_and_a_short_file_is_listed_whole(risk, loans):
    pd.concat([loans(1)] * 500).to_csv("same.csv", index=False)
    assert risk.predict("same.csv", top=3)["row"].tolist() == [1, 2, 3]
    assert len(risk.predict(loans(4), top=10)) == 4


@pytest.mark.parametrize(
    ("target", "more"),
    [("income", []), ("income", ["model=random_forest", "model.n_estimators=5"]), ("region", [])],
)
def test_numbers_trees_and_many_classes(fit, loans, target, more):
    run, rows = fit(loans(300), target, *more), loans(200, seed=2).drop(columns=target)
    whole, top = run.predict(rows), run.predict(rows, top=5)
    scores = whole.filter(like="p_").max(axis=1) if target == "region" else whole["predicted"]
    np.testing.assert_allclose(scores[top["row"] - 1], scores.nlargest(5))
    assert re.match(r"\w+ = .* \(\+", top["reasons"][0])


def test_a_count_below_one_is_refused(risk, loans, cli):
    loans(5).to_csv("new.csv", index=False)
    result = cli("predict", risk.path, "new.csv", "--top", 0)
    assert result.status == 2 and "--top is 0" in result.err
