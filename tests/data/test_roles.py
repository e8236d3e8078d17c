from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.core.errors import InputError

RANDOM = np.random.default_rng(0)
BASE = pd.DataFrame({"x": RANDOM.normal(size=60), "y": RANDOM.normal(size=60)})


def run(*overrides, **options):
    return foldwise.run(None, ["dataset.target=y", "output.report=false", *overrides], **options)


def terms(result):
    return {term.partition("=")[0] for term in result.coefficients["term"]} - {"intercept"}


@pytest.mark.parametrize(
    "content",
    [
        BASE.sample(frac=1, random_state=0).to_csv(),
        pd.concat([BASE[:30], BASE[30:].reset_index(drop=True)]).to_csv(),
        BASE.rename_axis("Unnamed: 0").to_csv(),
        BASE.reset_index().to_csv(index=False),
        BASE.to_csv(sep=" ", index_label=False),
        BASE.set_axis([f"n{n}" for n in range(60)]).to_csv(index_label=False, quoting=2),
    ],
    ids=["shuffled", "repeated", "read again", "reset", "write.table", "write.table with commas"],
)
def test_row_names_are_never_a_feature(content):
    Path("d.csv").write_text(content)
    result = run("dataset.path=d.csv")
    assert terms(result) == {"x"}
    assert result.coefficients["estimate"][1] == pytest.approx(np.polyfit(BASE.x, BASE.y, 1)[0])


def test_an_unquoted_decimal_comma_is_not_taken_for_row_names(load):
    with pytest.raises(InputError, match="number of fields"):
        load("x,y\n1,2,5\n2,3,5\n3,1,25\n", target="y")


def test_a_repeating_id_gets_no_slope_unless_it_is_asked_for():
    frame = BASE.assign(storeID=100 + np.arange(60) % 4, order_id=np.arange(60) * 7)
    assert terms(run(data=frame)) == {"x", "storeID"}
    assert "storeID=101" in set(run(data=frame).coefficients["term"])
    assert "storeID" in set(run("features.include=[storeID]", data=frame).coefficients["term"])


@pytest.mark.parametrize(
    ("name", "times"), [("timestamp", "9 5 1"), ("when", "2020-03-01 2020-02-01 2020-01-01")]
)
def test_the_newest_of_repeated_ratings_counts(load, name, times):
    content = "u,i,r,{}\n1,1,5,{}\n2,1,3,{}\n1,1,1,{}\n".format(name, *times.split())
    assert load(content, user="u", item="i", target="r").frame["r"].tolist() == [5, 3]


def test_a_test_file_scores_as_predict_does():
    frame = BASE.assign(lift=BASE.x > 0, y=BASE.y + 50 * (BASE.x > 0))
    frame[:40].to_csv("d.txt", index=False, header=False, sep=" ")
    frame[40:].astype({"lift": str}).replace({"True": "TRUE"})[["lift", "y", "x"]].to_csv(
        "t.csv", index=False
    )
    result = run("dataset.path=d.txt", "dataset.columns=[x,y,lift]", "dataset.test_path=t.csv")
    np.testing.assert_allclose(
        result.predictions["predicted"], result.predict("t.csv")["predicted"]
    )
    assert (result.predictions["predicted"] - frame.y[40:].to_numpy()).abs().max() < 5


def test_a_new_code_does_not_pass_for_a_trained_one():
    BASE.assign(version=["1.1", "1.2"] * 30).to_csv("d.csv", index=False)
    Path("new.csv").write_text("x,version,y\n0,1.10,0\n0,1.1,1\n0,1.2,2\n")
    arguments = "dataset.path=d.csv", "features.categorical=[version]"
    table = run(*arguments).predict("new.csv")
    assert table["predicted"][0] != table["predicted"][1]
    assert "trained code" in table["note"][0] and table["note"][1] == ""
    with pytest.raises(InputError, match=r"'1\.10' in column 'version'"):
        run(*arguments, "dataset.test_path=new.csv")


def test_repeated_names_get_a_suffix_in_training_and_in_new_rows(load_for):
    content = "a,a,a_2,y\n1,2,3,4\n5,6,7,9\n"
    assert load_for(content.replace("a_2", "b"), target="y")("b,a,a\n3,1,2\n").frame.iloc[
        0
    ].tolist() == [1, 2, 3]
    assert list(load_for(content, target="y")(content).frame) == ["a", "a_3", "a_2", "y"]
    with pytest.raises(InputError, match="2 columns named 'a'"):
        load_for("a,y\n1,2\n3,5\n", target="y")("a,a\n1,2\n")


def test_several_rows_of_headings_are_counted(load):
    content = "q,y\nHow?,Why?\n{tag},{tag}\n" + "1,2\n3,5\n" * 5
    with pytest.raises(InputError, match=r"dataset\.subheader=2"):
        load(content, target="y")
