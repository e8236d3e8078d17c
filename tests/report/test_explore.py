from pathlib import Path

import pytest

import foldwise


@pytest.fixture(autouse=True)
def file(scratch, homes):
    homes.assign(area=homes["area"].mask(homes.index < 12)).to_csv("my homes.csv", index=False)


def test_it_needs_no_target(cli, page):
    result = cli("explore", "my homes.csv")
    [path] = Path("outputs/my homes").iterdir()
    assert result.status == 0
    assert f"Report: {path / 'report.html'}" in result.out
    folder = foldwise.load(path)
    report, first = page(folder), (path / "report.html").read_bytes()
    assert (folder.kind, folder.config["dataset"]["target"]) == ("exploration", None)
    assert "The data has 240 rows and 5 columns. Of these, 1 has gaps." in report.text
    assert {"distributions", "correlations", "pair-plot"} <= set(report.cards)
    assert not {"metrics", "features-against-the-target"} & set(report.cards)
    Path("my homes.csv").unlink()
    assert folder.report().read_bytes() == first


def test_an_experiment_file_brings_its_target_and_cleaning(cli, page):
    Path("study.yaml").write_text(
        "dataset: {path: my homes.csv, target: price}\ncleaning: {rules: [drop_missing]}\n"
    )
    assert cli("explore", "study.yaml", "output.dir=out").status == 0
    report = page(foldwise.load("out"))
    assert report.table("cleaning-ledger")["rows left"].tolist() == ["240", "228"]
    assert {"features-against-the-target", "the-target-by-level"} <= set(report.cards)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["my home.csv"], "my homes.csv"),
        (["my homes.csv", "model=ridge"], "model does not apply"),
        (["my homes.csv", "dataset.target=prize"], "Did you mean 'price'?"),
    ],
)
def test_bad_input_is_refused_before_a_folder_is_made(cli, arguments, words):
    result = cli("explore", *arguments)
    assert result.status == 2
    assert words in result.err
    assert not Path("outputs").exists()
