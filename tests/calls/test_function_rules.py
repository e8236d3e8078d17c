"""A plain function as a cleaning rule."""

import numpy as np
import pandas as pd
import pytest

from foldwise.core.errors import FoldwiseError

RULE = "cleaning: {rules: [{_target_: mine.rule}]}\n"
BUILT_IN = """
    cleaning:
      rules:
        - derive: {column: ratio, expression: area / 7 * noise}
        - keep: price > 500
"""
RATIO = "frame['ratio'] = frame['area'] / 7 * frame['noise']"


def rule(*lines):
    return "\n    ".join(["def rule(frame):", *lines])


@pytest.mark.parametrize(
    "returned",
    [
        "frame[frame.price > 500]",
        "frame[frame.price > 500].reset_index(drop=True)",
        "frame[frame.price > 500].sort_values('age', ignore_index=True)",
        "frame[frame.price > 500].reset_index()",
    ],
)
def test_a_function_gives_what_the_same_built_in_rules_give(study, returned):
    expected = study(BUILT_IN)
    run = study(RULE, code=rule(RATIO, f"return {returned}"))
    pd.testing.assert_frame_equal(run.predictions, expected.predictions)
    assert run.cleaning.iloc[-1][["rule", "rows_after"]].tolist() == [
        "mine.rule",
        expected.cleaning["rows_after"].iloc[-1],
    ]
    assert "target_filter" in set(run.findings["kind"])
    # Rows that the filter drops, and rows with no target, are predicted all the same.
    new = pd.read_csv("houses.csv")
    for rows in new, new.drop(columns="price"), new.nsmallest(1, "price"):
        predicted = run.predict(rows, trust=True)["predicted"]
        np.testing.assert_allclose(predicted, expected.predict(rows)["predicted"])


def test_new_rows_need_neither_a_dropped_column_nor_a_changed_target(study):
    code = rule("frame['price'] = np.log(frame['price'])", "return frame.drop(columns='noise')")
    run = study(RULE, code=code)
    new = pd.read_csv("houses.csv")
    assert run.predictions["actual"].tolist() == pytest.approx(np.log(new["price"]).tolist())
    assert "noise" not in set(run.coefficients["term"])
    bare = run.predict(new.drop(columns=["price", "noise"]), trust=True)
    assert bare["predicted"].tolist() == run.predict(new, trust=True)["predicted"].tolist()


def test_a_feature_that_is_made_from_the_target_is_a_leak(study):
    run = study(RULE, code=rule("return frame.assign(unit=frame.price / frame.area)"))
    assert run.findings.query("kind == 'leak'")["message"].str.contains("unit").any()
    with pytest.raises(FoldwiseError, match="no column 'price'"):
        run.predict(pd.read_csv("houses.csv").drop(columns="price"), trust=True)


def test_a_dropped_row_that_gets_no_value_says_so(study):
    run = study(RULE, code=rule("return frame[frame.area > 50].eval('root = area ** 0.5')"))
    table = run.predict(pd.read_csv("houses.csv"), trust=True)
    assert table["predicted"].notna().all()
    assert table["note"].str.contains("gives this row no root").equals(table["area"] <= 50)


def test_a_function_that_reads_other_rows_is_reported(study):
    run = study(RULE, code=rule("return frame.assign(area=frame.area - frame.area.mean())"))
    assert "reads_other_rows" in set(run.findings["kind"])


def test_new_columns_of_any_type_become_features(study):
    added = "big=frame.area > 99, band=frame.district.str[0].astype('category')"
    run = study(RULE, code=rule(f"return frame.assign({added})"))
    terms = run.coefficients["term"]
    assert "big" in set(terms)
    assert terms.str.startswith("band").sum() >= 2


def test_an_argument_can_be_swept_by_its_place_in_the_list(study):
    code = "def rule(frame, column): return frame.drop(columns=column)"
    config = "cleaning: {rules: [{_target_: mine.rule, column: age}]}"
    board = study(config, "cleaning.rules.0.column=area,noise", code=code, sweep=True).leaderboard
    assert board["cleaning.rules.0.column"].tolist() == ["noise", "area"]
    with pytest.raises(FoldwiseError, match=r"Did you mean 'cleaning.rules.0.column'"):
        study(config, "cleaning.rules.0.colum=area")
    with pytest.raises(FoldwiseError, match=r"There is no rules.2|There is no cleaning.rules.2"):
        study(config, "cleaning.rules.2.column=area")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("frame['a'] = 1", "must return the DataFrame, but it returned None"),
        ("return frame.loc[frame.index.repeat(2)]", "adds or repeats rows"),
        ("return frame.drop_duplicates('district', ignore_index=True)[['price']]", "the index"),
        ("return frame['agee']", r"mine.py, line 3: KeyError"),
    ],
)
def test_a_function_that_cannot_be_a_rule_is_refused(study, line, message):
    with pytest.raises(FoldwiseError, match=message):
        study(RULE, code=rule(line))
