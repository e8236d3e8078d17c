"""The layouts in which MovieLens comes, from the files to the titles on screen."""

import shutil
from pathlib import Path

import pytest

import foldwise

TITLES = {1: "Château, Le (1999)", 2: "Night Train (1971)", 3: 'Night Train: "Two" (1980)'}
NAMED = ["dataset.user=userId", "dataset.item=movieId", "dataset.target=rating"]
UNNAMED = [*NAMED, "dataset.columns=[userId,movieId,rating,timestamp]"]
MOVIES = [
    (i, TITLES.get(i, f"Film {i} (2000)"), "Comedy|War" if i % 2 else "War") for i in range(1, 43)
]


def write(path, rows, separator, encoding="latin-1"):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), encoding)


def current(rows):
    quoted = [(i, '"' + title.replace('"', '""') + '"', genres) for i, title, genres in MOVIES]
    write(Path("ml/ratings.csv"), [("userId", "movieId", "rating", "timestamp"), *rows], ",")
    write(Path("ml/movies.csv"), [("movieId", "title", "genres"), *quoted], ",", "utf-8")
    tags = [("userId", "movieId", "tag", "timestamp"), (1, 2, "Slow", 5), (2, 2, "slow", 6)]
    write(Path("ml/tags.csv"), tags, ",")
    return ["dataset.path=ml", *NAMED]


def zipped(rows):
    current(rows)
    shutil.make_archive("ml", "zip", ".", "ml")
    shutil.rmtree("ml")
    return ["dataset.path=ml.zip", *NAMED]


def colons(rows):
    write(Path("ml/ratings.dat"), rows, "::")
    write(Path("ml/movies.dat"), MOVIES, "::")
    write(Path("ml/tags.dat"), [(1, 2, "Slow", 5)], "::")
    return ["dataset.path=ml", *UNNAMED]


def tabs(rows):
    write(Path("ml/u.data"), rows, "\t")
    flags = [[int(at == 17 or (at == 5 and i % 2)) for at in range(19)] for i, _, _ in MOVIES]
    items = [(i, title, "01-Jan-1995", "", "", *flags[i - 1]) for i, title, _ in MOVIES]
    write(Path("ml/u.item"), items, "|")
    return ["dataset.path=ml", *UNNAMED]


@pytest.fixture
def rows(ratings):
    return list(ratings.itertuples(index=False))


def run(*settings):
    return foldwise.run(None, [*settings, "split=holdout", "output.report=false"])


@pytest.mark.parametrize("layout", [current, zipped, colons, tabs])
def test_titles_genres_and_tags_are_read(layout, rows, ratings):
    done = run(*layout(rows))
    shutil.rmtree("ml", ignore_errors=True)
    assert done.findings.query("kind == 'unread_catalogue'").empty
    listed = done.recommend("nobody", 99, min_ratings=1).set_index("item")["title"]
    assert [listed[str(item)] for item in TITLES] == list(TITLES.values())
    labels = done.labels.set_index(["kind", "label"])
    comedies = ratings.loc[ratings["item"] % 2 == 1, "rating"]
    assert labels.loc["genre", "count"].to_dict() == {"War": len(rows), "Comedy": len(comedies)}
    assert labels["mean_rating"]["genre", "Comedy"] == pytest.approx(comedies.mean())
    if layout is not tabs:
        assert labels.loc["tag", "count"].to_dict() == {"slow": (ratings["item"] == 2).sum()}


def test_an_item_is_found_by_id_or_by_title(rows):
    done = run(*current(rows))
    for item, spellings in (
        (1, ["1", 1.0, "1.0", "Château, Le (1999)", "le château", "château"]),
        (2, ["night train", "Night Train (1971)"]),
        (3, ["train two"]),
    ):
        assert {done.similar(typed).attrs["item"] for typed in spellings} == {TITLES[item]}
    with pytest.raises(foldwise.InputError, match=r"Night Train \(1971\) \[2\].*Give its id"):
        done.similar("night")
    with pytest.raises(foldwise.InputError, match="Did you mean 'Night Train"):
        done.similar("Nigth Trian (1971)")


def test_changed_genres_fail_to_reproduce(rows):
    done, movies = run(*current(rows), "model=blend"), Path("ml/movies.csv")
    assert not foldwise.reproduce(done.path).differences
    movies.write_bytes(movies.read_bytes().replace(b"Comedy", b"Drama", 1))
    assert "movies.csv" in foldwise.reproduce(done.path).differences[0]


def test_a_broken_catalogue_is_a_finding(rows):
    settings = current(rows)
    Path("ml/movies.csv").write_text("")
    findings = run(*settings).findings.set_index("kind")["message"]
    assert "movies.csv" in findings["unread_catalogue"]
