"""Columns of many levels or of sentences, and flags for gaps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression

from foldwise import InputError
from tests.tabular.samples import kinds, run, score, table


def places(effect, seed=0, count=450, rows=600):
    random = np.random.default_rng(seed)
    place = random.integers(count, size=rows)
    y = random.normal(0, effect, count)[place] + random.normal(size=rows)
    return pd.DataFrame({"place": [f"p{code}" for code in place], "y": y})


def summary(done):
    return done.summary.set_index("label")["text"]


def test_a_column_of_many_levels_is_used_and_an_identifier_is_not():
    frame = places(4).assign(serial=[f"s{row}" for row in range(600)], site_id=lambda f: f["place"])
    done = run(frame)
    assert summary(done)["Features"].endswith("target means of place")
    assert summary(done)["Left out"].startswith("serial, site_id")
    assert score(done, "r2") > 0.5
    assert "twins" in kinds(done)


@pytest.mark.parametrize("seed", range(3))
def test_no_training_row_sees_its_own_target(seed):
    done = run(places(0, seed), "features.target_encode=place")
    assert done.metrics.query("predictor == 'model' and metric == 'r2'")["value"].max() < 0.03


def test_the_means_are_those_of_a_random_effect():
    """With k rows to a level, the best linear prediction keeps 1 - MSW / MSB of each deviation."""
    frame = places(1, rows=200).assign(place=[f"p{row % 40}" for row in range(200)])
    frame["y"] += np.arange(200) % 40 / 10
    by_place = frame.groupby("place", sort=False)["y"]
    kept = 1 - by_place.var().mean() / (5 * by_place.mean().var())
    expected = np.append(kept * (by_place.mean() - frame["y"].mean()), 0) + frame["y"].mean()
    done = run(frame, "features.target_encode=place", "split=none")
    intercept, slope = done.coefficients["estimate"]
    new = done.predict(pd.DataFrame({"place": [*by_place.mean().index, "new"]}))
    assert_allclose((new["predicted"] - intercept) / slope, expected, rtol=1e-9)
    assert "place=new was not seen in training" in new["note"].iloc[-1]


def test_each_of_several_classes_gets_a_share():
    frame = places(3, count=30).assign(
        y=lambda f: pd.qcut(f["y"], 3, labels=list("abc")).astype(str)
    )
    done = run(frame, "features.target_encode=place")
    assert done.coefficients["term"].nunique() == 3
    assert score(done, "accuracy") > 0.65


def reviews(rows=400):
    random = np.random.default_rng(1)
    words = [
        "Great",
        "awful",
        "quiet",
        "flat",
        "near",
        "the",
        "station",
        "with",
        "garden",
        "café",
        "and",
        "view",
    ]
    texts = [" ".join(random.choice(words, 7)) + "." for _ in range(rows)]
    y = [3 * ("Great" in text) - 2 * ("awful" in text) for text in texts]
    return pd.DataFrame({"review": texts, "y": y + random.normal(0, 0.3, rows)})


def test_sentences_become_their_words():
    frame = reviews()
    train, new = frame[:300], frame[300:].assign(review=lambda f: f["review"].str.upper() + " Zzz")
    words = CountVectorizer(binary=True).fit(train["review"])
    peer = LinearRegression().fit(words.transform(train["review"]).toarray(), train["y"])
    done = run(train)
    assert_allclose(done.predict(new)["predicted"], peer.predict(words.transform(new["review"])))
    assert "review has 'café'" in set(done.coefficients["term"])


def test_a_flag_gives_gaps_a_level_of_their_own():
    frame = table()[["a", "y"]]
    frame.loc[:19, "a"] = np.nan
    done = run(frame, "features.gap_flags=true", "features.scale=standard", "split=none")
    assert list(done.coefficients["term"]) == ["intercept", "a", "a (gap)"]
    assert_allclose(done.predict(frame[:1].assign(y=1))["predicted"], frame["y"][:20].mean())


@pytest.mark.parametrize("key", ["target_encode", "words"])
def test_a_column_of_numbers_is_refused(key):
    with pytest.raises(InputError, match=f"features.{key} names 'a', which holds numbers"):
        run(table(), f"features.{key}=a")


def test_a_new_row_finds_its_levels_mean_in_any_letter_case():
    done = run(places(2, count=5), "features.target_encode=place")
    usual, capitals = done.predict({"place": ["p1", "P1"]})["predicted"]
    assert usual == capitals


@pytest.mark.parametrize("encoding", [[], ["features.target_encode=place"]])
def test_a_level_named_as_gaps_are_is_a_gap(encoding):
    frame = places(2, count=5)
    gaps = frame.assign(place=frame["place"].mask(frame["place"] == "p0"))
    spelt = gaps.copy()
    spelt.loc[:300, "place"] = spelt.loc[:300, "place"].fillna("(missing)")
    assert_allclose(*(run(own, *encoding).predictions["predicted"] for own in (spelt, gaps)))


def test_a_models_groups_are_not_target_encoded():
    frame = places(2, count=5).assign(x=np.arange(600) % 7)
    absorbed = run(frame, "model.absorb=place")
    assert score(run(frame, "model.absorb=place", "features.most_levels=2")) == score(absorbed)


def test_a_gap_has_no_words():
    frame = pd.DataFrame({"text": ["missing", "found", None] * 40, "y": [5.0, 2, 1] * 40})
    done = run(frame, "features.words=text")
    new = pd.DataFrame({"text": ["missing", "found", None, "unheard of"]})
    assert_allclose(done.predict(new)["predicted"], [5, 2, 1, 1])
