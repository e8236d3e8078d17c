import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import foldwise
from foldwise.core.estimates import PROGRAM_BYTES
from tests.ratings.conftest import COLUMNS


@pytest.fixture(scope="module")
def done(ratings, run_on):
    lone = pd.DataFrame({"user": [1, 2, 99], "item": [101, 102, 103], "rating": [5.0, 5, 1]})
    return run_on(
        pd.concat([ratings, lone]), "split.folds=3", "model=item_knn", "ranking.by=rating"
    )


def messages(run):
    return dict(run.findings[["kind", "message"]].values)


def test_the_bundled_experiment_needs_no_data_and_has_no_findings(cli):
    result = cli("run", "generated-ratings", "output.dir=run", "--verbose")
    assert result.status == 0
    assert "Ranker" in result.out and "Top 10, popular" in result.out
    assert foldwise.load("run").findings.empty


def test_sources_and_support_account_for_every_test_row(done):
    rows = done.predictions.assign(squared=lambda t: (t["predicted"] - t["actual"]) ** 2)
    by_source, table = rows.groupby("source")["squared"], done.sources.set_index("source")
    assert table.index.tolist() == ["neighbours", "bias", "mean"]
    assert_allclose(table["rmse"], by_source.mean()[table.index] ** 0.5)
    assert_allclose(table["share"], by_source.size()[table.index] / len(rows))
    for side, bands in done.support_errors.groupby("side"):
        total, in_fold = (
            rows.groupby(by)["row"].transform("size") for by in (side, [side, "fold"])
        )
        for band in bands.itertuples():
            own = rows["squared"][(total - in_fold).between(band.low, band.high)]
            assert (band.count, band.rmse) == pytest.approx((len(own), own.mean() ** 0.5))
        assert bands["count"].sum() == len(rows)


def test_the_ratings_are_described(done):
    rows = done.predictions
    assert dict(done.rating_counts.to_numpy()) == rows["actual"].value_counts().to_dict()
    tail = done.long_tail.query("side == 'item'")
    assert tail["ratings"].tolist() == rows["item"].value_counts().iloc[tail["rank"] - 1].tolist()


def test_rarely_rated_items_are_recommended_only_on_request(done):
    assert done.recommend(7, 99)["ratings"].min() >= 10
    assert "101" in set(done.recommend(7, 99, min_ratings=1)["item"])


def test_intervals_cover_new_ratings(ratings, run_on):
    new = ratings[::4]
    found = run_on(ratings.drop(new.index), "ranking=none").predict(new, level=0.8)
    assert 0.72 < new["rating"].between(found["lower"], found["upper"]).mean() < 0.88


def test_the_commands_print_and_write_their_tables(done, cli):
    for command, words, expected in (
        ("recommend", ["--user", 7, "-n", 3], done.recommend(7, 3)),
        ("similar", ["--item", 4], done.similar(4)),
        ("explain", ["--user", 7, "--item", 4], done.explain(7, 4)),
    ):
        result = cli(command, done.path, *words, "-o", "out/table.csv")
        assert result.status == 0 and expected.columns[-1] in result.out
        written = pd.read_csv("out/table.csv", dtype=expected.dtypes.to_dict())
        pd.testing.assert_frame_equal(written, expected)


def test_an_unknown_user_gets_the_popular_items_and_a_note(done, cli):
    result = cli("recommend", done.path, "--user", "ada", "-o", "top.csv")
    assert result.status == 0 and "'ada' has no training rows" in result.err
    counts = done.predictions["item"].value_counts()
    assert pd.read_csv("top.csv")["ratings"].tolist() == counts[:10].tolist()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["similar", "--item", "nothing"], "no item 'nothing'"),
        (["recommend", "--user", 1, "-n", 0], "at least 1"),
        (["explain", "--user", 1, "--item", 1, "-o", "."], "not a file"),
    ],
)
def test_bad_requests_are_refused(done, cli, words, message):
    result = cli(words[0], done.path, *words[1:])
    assert result.status == 2 and message in result.err


def test_a_regression_run_cannot_recommend(cli):
    cli("run", "model=mean", "output.dir=run", "output.report=false")
    result = cli("recommend", "run", "--user", 1)
    assert result.status == 2 and "needs a ratings run" in result.err


def test_weights_are_refused(ratings, run_on):
    with pytest.raises(foldwise.InputError, match=r"dataset\.weight"):
        run_on(ratings, "dataset.weight=timestamp")


def test_a_repeated_pair_counts_once_and_text_ids_stay_apart(run_on):
    rows = [("007", "a", 1), ("7", "a", 0), ("007", "a", -4), ("7", "b", 1)]
    done = run_on(pd.DataFrame(rows, columns=["user", "item", "rating"]), "split=none")
    assert done.dropped["row"].tolist() == [1]
    found = done.predict(pd.DataFrame({"user": ["x"], "item": ["y"]}))
    assert found["predicted"][0] == -1 and "no interval" in found["note"][0]


def test_ids_match_across_files_and_pairs_in_both_are_a_finding(ratings):
    ratings[50:].to_csv("train.csv", index=False)
    ratings[:60].astype(float).to_csv("test.csv", index=False)
    paths = "dataset.path=train.csv", "dataset.test_path=test.csv"
    done = foldwise.run(None, [*COLUMNS, *paths, "output.report=false"])
    rows = done.predictions[:50]
    rmse = np.sqrt(np.mean((rows["predicted"] - rows["actual"]) ** 2))
    assert "10 test rows" in messages(done)["twins"] and f"{rmse:.4g}" in messages(done)["twins"]


def test_a_code_for_no_rating_is_a_finding(ratings, run_on):
    coded = ratings.assign(rating=ratings["rating"].mask(ratings.index % 9 == 0, 40))
    assert "40, in 100 rows" in messages(run_on(coded, "model=bias"))["off_scale"]


def test_testing_on_unseen_users_is_a_finding(ratings, run_on):
    done = run_on(ratings, "split=group", "split.column=user")
    assert messages(done)["many_fallbacks"].startswith("100%")


def test_the_bias_model_does_not_load_numba():
    code = (
        "import foldwise, sys;"
        "foldwise.run('generated-ratings', ['model=bias', 'ranking=none', 'output.report=false']);"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_pair_that_was_trained_on_is_noted(done, ratings):
    assert done.predict(ratings[:3])["note"].str.contains("trained on this very rating").all()


def test_a_heavy_user_is_named_in_the_plan_and_in_a_refusal(ratings, cli):
    heavy = pd.DataFrame({"user": "crawler", "item": np.arange(6000), "rating": 3.0})
    many = pd.DataFrame({"user": np.arange(100, 400), "item": 1, "rating": 2.0})
    pd.concat([ratings, heavy, many]).to_csv("r.csv", index=False)
    shown = cli("show", *COLUMNS, "dataset.path=r.csv").out
    assert "Estimated time" in shown and "Estimated memory" in shown and "user crawler" in shown
    refused = cli(
        "run", *COLUMNS, "dataset.path=r.csv", f"limits.memory_bytes={PROGRAM_BYTES + 10e6:.0f}"
    )
    assert refused.status == 2 and "user crawler, with 6,000 rows" in refused.err
