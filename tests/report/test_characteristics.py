"""Table 1, against pandas, SciPy and statsmodels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

import foldwise


@pytest.fixture
def patients():
    random, rows = np.random.default_rng(0), 240
    arm = random.choice(["a", "b", "c"], rows)
    return pd.DataFrame({
        "patient_id": np.arange(rows),
        "seen": pd.date_range("2020-01-01", periods=rows),
        "arm": arm,
        "age": np.where(np.arange(rows) < 9, np.nan, random.normal(60 + 4 * (arm == "b"), 9)),
        "stage": random.choice(["I", "II", "III", None], rows),
        "smokes": random.integers(2, size=rows),
        "months": random.exponential(20, rows),
        "died": random.integers(2, size=rows),
    })  # fmt: skip


@pytest.fixture
def explore(scratch, cli):
    def described(frame, *settings):
        frame.to_parquet("rows.parquet")
        result = cli("explore", "rows.parquet", "output.dir=out", "output.report=false", *settings)
        assert result.status == 0, result.err
        table = foldwise.load("out").arrow("characteristics").to_pandas()
        return (
            table.fillna({"group": "all"}).set_index(["column", "group"]).sort_index(kind="stable")
        )

    return described


def test_numbers_by_group(explore, patients):
    table = explore(patients, "output.by=arm")
    assert set(table.index.levels[0]) == {"age", "stage", "smokes", "months", "died"}
    ages, expected = table.loc["age"], patients.groupby("arm")["age"].describe()
    found = ages.loc[expected.index, ["count", "mean", "sd", "q25", "median", "q75"]]
    assert_allclose(found, expected.drop(columns=["min", "max"]))
    assert ages.loc["all", ["rows", "gaps"]].tolist() == [240, 9]
    known = patients.dropna(subset="age")
    assert ages["p_value"]["all"] == pytest.approx(anova_oneway(known["age"], known["arm"]).pvalue)
    mean, sd = expected["mean"], expected["std"]
    gaps = [abs(mean[i] - mean[j]) / np.hypot(sd[i], sd[j]) * 2**0.5 for i, j in ("ab", "ac", "bc")]
    assert ages["standardised_difference"]["all"] == pytest.approx(max(gaps))


def test_levels_by_the_event(explore, patients):
    table = explore(patients, "dataset.target=months", "dataset.event=died")
    counts = pd.crosstab(patients["died"], patients["stage"])
    assert table.loc["stage", "1"]["count"].tolist() == counts.loc[1].tolist()
    assert_allclose(table.loc["stage", "1"]["share"], counts.loc[1] / counts.loc[1].sum())
    assert_allclose(table.loc["stage", "all"]["p_value"], stats.chi2_contingency(counts).pvalue)
    shares = patients.groupby("died")["smokes"].mean()
    expected = np.ptp(shares) / (shares * (1 - shares)).mean() ** 0.5
    assert_allclose(table.loc["smokes", "all"]["standardised_difference"], expected)


def test_weights_count_as_repeats_and_leave_no_test(explore, patients):
    patients["w"] = np.arange(240) % 3 + 1
    table = explore(patients, "dataset.target=died", "dataset.weight=w")
    repeated = patients.loc[patients.index.repeat(patients["w"])].query("died == 1")
    found = table.loc["months", "1"]
    assert found["mean"] == pytest.approx(repeated["months"].mean())
    assert found["median"] == repeated["months"].quantile(0.5, "lower")
    assert table.loc["smokes", "1"]["share"].iloc[1] == pytest.approx(repeated["smokes"].mean())
    assert table["p_value"].isna().all() and "w" not in table.index


def test_rows_of_no_known_group_are_shown_but_not_compared(explore, patients):
    patients["smokes"] = patients["smokes"].mask(patients.index < 30)
    months = explore(patients, "output.by=smokes").loc["months"]
    sides = (patients["months"][patients["smokes"] == value] for value in (0, 1))
    assert months["rows"]["(missing)"] == 30
    assert months["p_value"]["all"] == pytest.approx(
        stats.ttest_ind(*sides, equal_var=False).pvalue
    )


def test_what_cannot_be_compared_is_left_blank(explore, patients, cli):
    is_a = patients["arm"] == "a"
    odd = {"dose": patients["age"].where(is_a), "fixed": 0.1, "rare": 1 * (patients.index < 2)}
    table = explore(patients.assign(**odd, treated=1 * is_a), "output.by=arm")
    assert table.loc[list(odd), "p_value"].isna().all()
    assert table.loc[["dose", "fixed", "treated"], "standardised_difference"].isna().all()
    assert cli("report", "out").status == 0


def test_it_is_exported_for_a_paper_but_not_without_rows(explore, patients, cli, page):
    grades = pd.Categorical(np.where(patients["smokes"], "high", "low"), ["low", "high"], True)
    explore(patients.assign(risk=grades), "dataset.target=died")
    assert cli("report", "out", "--tables", "markdown", "--only", "characteristics").status == 0
    text, age = Path("out/tables/characteristics.md").read_text(), patients["age"]
    assert text.startswith("|  | All | died=0 | died=1 | SMD | p |")
    assert f"| age, mean (SD) | {age.mean():.1f} ({age.std():.1f}) |" in text
    assert "| age, missing | 9 |" in text and "| n | 240 |" in text
    assert text.index("risk=low") < text.index("risk=high")
    assert cli("report", "out", "--no-rows").status == 0
    assert "characteristics" not in page(foldwise.load("out")).cards


def test_an_unknown_group_is_refused(scratch, patients, cli):
    patients.to_csv("rows.csv", index=False)
    result = cli("explore", "rows.csv", "output.by=arn")
    assert result.status == 2 and "output.by" in result.err and "Did you mean 'arm'?" in result.err
